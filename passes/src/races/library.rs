//! What the functions of libc and of Flang's runtime do with their arguments, and which calls order threads.

use typeart_asr::*;
use typeart_behaviours::Entry;

use super::{ATOMIC, READS, Races, WRITES};
use Effect::{Bytes, Descriptor, Items, Listens, Lock, Prints, Scans, Spawns, Start, Text, Unmasked, Waits};

/// Each number but a kind of access is the position of an argument.
#[derive(Clone, Copy)]
enum Effect {
    /// The address, the size and the kind.
    Bytes(usize, usize, u64),
    /// The address, the two factors of the size, and the kind.
    Items(usize, [usize; 2], u64),
    Text(usize, u64),
    /// How far the function goes depends on the data, so only the first byte is certain.
    Start(usize, u64),
    /// The format, behind which the targets follow.
    Scans(usize),
    /// The format, behind which the values follow.
    Prints(usize),
    Descriptor(usize, u64),
    /// A descriptor that is read whole, unless the second argument is a mask.
    Unmasked(usize, usize),
    /// In a shared window a lock orders ranks, as an atomic word does.
    Lock(usize),
    Waits,
    /// It may wait for any process.
    Listens,
    Spawns,
}

const COPIES: &[Effect] = &[Bytes(0, 2, WRITES), Bytes(1, 2, READS)];
const FILLS: &[Effect] = &[Bytes(0, 2, WRITES)];

/// Starts of the names of functions that may wait for another thread.
const WAITING: [&str; 16] = [
    "pthread_join",
    "pthread_tryjoin",
    "pthread_timedjoin",
    "pthread_once",
    "thrd_join",
    "mtx_",
    "cnd_",
    "call_once",
    "syscall",
    "__atomic_",
    "__cxa_guard_acquire",
    "_ZNSt6thread4join",
    "_ZNSt18condition_variable4wait",
    "_ZNSt28__atomic_futex_unsigned_base",
    "_ZNSt3__15mutex",
    "_ZNSt3__118condition_variable",
];

const LOCKS: [&str; 4] = ["pthread_mutex_", "pthread_rwlock_", "pthread_spin_", "pthread_barrier_wait"];

fn effects(name: &str) -> &'static [Effect] {
    if let Some(name) = name.strip_prefix("_FortranA") {
        return of_fortran(name);
    }
    match name {
        "memcpy" | "memmove" | "mempcpy" | "__memcpy_chk" | "__memmove_chk" | "__mempcpy_chk" => COPIES,
        "memset" | "__memset_chk" | "strncpy" | "__strncpy_chk" => FILLS,
        "bzero" | "explicit_bzero" => &[Bytes(0, 1, WRITES)],
        "bcopy" => &[Bytes(0, 2, READS), Bytes(1, 2, WRITES)],
        "memcmp" | "bcmp" => &[Bytes(0, 2, READS), Bytes(1, 2, READS)],
        "read" | "__read_chk" => &[Listens, Bytes(1, 2, WRITES)],
        "pread" | "pread64" => &[Bytes(1, 2, WRITES)],
        "recv" | "recvfrom" | "recvmsg" | "poll" | "select" | "epoll_wait" | "flock" | "lockf" | "sigwait" => {
            &[Listens]
        }
        "sem_wait" | "sem_trywait" | "sem_timedwait" | "sem_clockwait" | "semop" => &[Listens],
        "pthread_cond_wait" | "pthread_cond_timedwait" | "pthread_cond_clockwait" => &[Lock(1), Waits],
        "modf" | "modff" | "frexp" | "frexpf" => &[Start(1, WRITES)],
        "write" | "pwrite" | "pwrite64" => &[Bytes(1, 2, READS)],
        "fread" | "fread_unlocked" | "qsort" => &[Items(0, [1, 2], WRITES)],
        "__fread_chk" => &[Items(0, [2, 3], WRITES)],
        "fwrite" | "fwrite_unlocked" => &[Items(0, [1, 2], READS)],
        "strcpy" | "stpcpy" | "__strcpy_chk" | "__stpcpy_chk" => &[Text(0, WRITES), Text(1, READS)],
        "strcat" | "__strcat_chk" => &[Text(0, READS), Text(1, READS)],
        "strcmp" | "strcasecmp" | "strstr" => &[Start(0, READS), Start(1, READS)],
        "strchr" | "strrchr" | "strtol" | "strtoul" | "strtod" => &[Start(0, READS)],
        "fgets" | "__fgets_chk" => &[Start(0, WRITES)],
        "scanf" | "__isoc99_scanf" | "__isoc23_scanf" => &[Scans(0)],
        "fscanf" | "__isoc99_fscanf" | "__isoc23_fscanf" => &[Scans(1)],
        "sscanf" | "__isoc99_sscanf" | "__isoc23_sscanf" => &[Text(0, READS), Scans(1)],
        "strlen" | "strdup" | "puts" | "fputs" | "atoi" | "atol" | "atof" => &[Text(0, READS)],
        "printf" => &[Prints(0)],
        "fprintf" | "__printf_chk" => &[Prints(1)],
        "__fprintf_chk" => &[Prints(2)],
        "sprintf" => &[Text(0, WRITES), Prints(1)],
        "__sprintf_chk" => &[Text(0, WRITES), Prints(3)],
        "snprintf" => &[Bytes(0, 1, WRITES), Prints(2)],
        "__snprintf_chk" => &[Bytes(0, 1, WRITES), Prints(4)],
        "pthread_create" => &[Spawns],
        _ if name.starts_with("_ZNSt6thread15_M_start_thread") => &[Spawns],
        _ if LOCKS.iter().any(|start| name.starts_with(start)) => {
            if name.ends_with("unlock") {
                &[Lock(0)]
            } else {
                &[Lock(0), Waits]
            }
        }
        _ if WAITING.iter().any(|start| name.starts_with(start)) && !name.ends_with("unlock") => &[Waits],
        _ => &[],
    }
}

fn of_fortran(name: &str) -> &'static [Effect] {
    let is_reduction = |start: &&str| name.strip_prefix(start).is_some_and(|rest| rest.ends_with(char::is_numeric));
    match name {
        "Assign" => &[Descriptor(0, WRITES), Descriptor(1, READS)],
        "AssignTemporary"
        | "ioOutputDescriptor"
        | "CopyInAssign"
        | "AllocatableAllocateSource"
        | "PushArrayConstructorValue"
        | "Reshape"
        | "Spread"
        | "Transpose"
        | "Cshift"
        | "CshiftVector"
        | "Trim" => &[Descriptor(1, READS)],
        "SumDim" | "ProductDim" | "MaxvalDim" | "MinvalDim" => &[Unmasked(1, 5)],
        "MaxlocDim" | "MinlocDim" => &[Unmasked(1, 6)],
        "ioInputDescriptor" => &[Descriptor(1, WRITES)],
        _ if name.starts_with("DotProduct") => &[Descriptor(0, READS), Descriptor(1, READS)],
        "RandomNumber" => &[Descriptor(0, WRITES)],
        _ if name.starts_with("Matmul") => &[Descriptor(1, READS), Descriptor(2, READS)],
        _ if is_reduction(&"Norm2_") => &[Descriptor(0, READS)],
        _ if ["Sum", "Product", "Maxval", "Minval"].iter().any(is_reduction) => &[Unmasked(0, 4)],
        _ if ["Maxloc", "Minloc"].iter().any(is_reduction) => &[Unmasked(1, 5)],
        _ => &[],
    }
}

impl Races<'_> {
    pub(super) fn check_call(&mut self, expr: &mut Expr, is_used: bool) {
        let (effects, arguments) = match &mut expr.kind {
            ExprKind::Intrinsic(Intrinsic::CopyMemory | Intrinsic::MoveMemory, arguments) => (COPIES, arguments),
            ExprKind::Intrinsic(Intrinsic::SetMemory, arguments) => (FILLS, arguments),
            ExprKind::Call(call) if call.direct_callee().is_none() => return self.check_indirect_call(expr, is_used),
            ExprKind::Call(call) => {
                let callee = call.direct_callee().map(|callee| &self.code.symbols[callee]);
                let callee = callee.filter(|it| it.linking().is_some_and(|linking| linking.linkage.is_exported()));
                (callee.map_or(&[][..], |callee| effects(callee.link_name())), &mut call.arguments)
            }
            _ => return,
        };
        let is_shared =
            |argument: &Expr| self.code.types.pointee(argument.ty).is_some() && !self.points_to_private(argument);
        let shared: Vec<_> = arguments.iter().map(is_shared).collect();
        let is_needed = |effect: &Effect| match *effect {
            Bytes(address, ..) | Items(address, ..) | Text(address, _) | Start(address, _) | Lock(address) => {
                shared.get(address) == Some(&true)
            }
            Prints(format) | Scans(format) => shared.iter().skip(format + 1).any(|&is_shared| is_shared),
            Descriptor(..) | Unmasked(..) | Waits | Listens | Spawns => true,
        };
        if !effects.iter().any(is_needed) {
            return;
        }
        let (mut block, mut after) = (Block::default(), Vec::new());
        arguments.iter_mut().for_each(|argument| self.evaluate_first(&mut block, argument));
        for &effect in effects.iter().filter(|effect| is_needed(effect)) {
            match effect {
                Spawns => block.statements.push(self.code.call_runtime(Entry::Spawning, Vec::new()).into_stmt()),
                Lock(lock) => {
                    let mut word = |kind| Some(self.access(self.pointer(arguments, lock)?, self.number(4), kind));
                    block.statements.extend(word(ATOMIC | WRITES));
                    after.extend(word(ATOMIC));
                }
                Prints(format) => {
                    let texts = (format + 1..arguments.len()).filter(|&text| shared[text]);
                    after.extend(texts.filter_map(|text| self.check_printed(arguments, format, text)));
                }
                Scans(format) => {
                    let targets = (format + 1..arguments.len()).filter(|&target| shared[target]);
                    after.extend(targets.filter_map(|target| self.check_effect(Start(target, WRITES), arguments)));
                }
                _ => after.extend(self.check_effect(effect, arguments)),
            }
        }
        self.surround(expr, block, after, is_used);
    }

    /// The runtime knows whether the callee is `memcpy`, `memmove` or `memset`.
    fn check_indirect_call(&mut self, expr: &mut Expr, is_used: bool) {
        let (types, result) = (&*self.code.types, expr.ty);
        let ExprKind::Call(Call { callee, arguments, .. }) = &mut expr.kind else { return };
        let is_address = |ty| types.pointee(ty).is_some_and(|pointee| types[pointee] == Type::Void);
        let bits = |ty| types.integer(ty).map(|integer| integer.bits);
        let [target, source, bytes] = &arguments[..] else { return };
        let has_source = is_address(source.ty) || bits(source.ty) == Some(32);
        if !(is_address(result) && is_address(target.ty) && has_source && bits(bytes.ty) == Some(64)) {
            return;
        }
        let mut block = Block::default();
        let operands = std::iter::once(&mut **callee).chain(arguments);
        let operands = operands.map(|operand| {
            self.evaluate_first(&mut block, operand);
            operand.clone()
        });
        let mut operands: Vec<_> = operands.collect();
        if self.code.types.pointee(operands[2].ty).is_none() {
            operands[2] = operands[1].clone();
        }
        let check = self.check(Entry::AccessCalled, operands);
        self.surround(expr, block, vec![check], is_used);
    }

    fn pointer(&self, arguments: &[Expr], position: usize) -> Option<Expr> {
        arguments.get(position).filter(|argument| self.code.types.pointee(argument.ty).is_some()).cloned()
    }

    fn size(&self, arguments: &[Expr], position: usize) -> Option<Expr> {
        let size = arguments.get(position).filter(|argument| self.code.types.integer(argument.ty).is_some())?;
        Some(size.clone().converted(self.code.size_type()))
    }

    fn check_printed(&mut self, arguments: &[Expr], format: usize, text: usize) -> Option<Stmt> {
        let position = self.number((text - format - 1) as u64);
        let arguments = vec![self.pointer(arguments, text)?, self.pointer(arguments, format)?, position];
        Some(self.check(Entry::AccessPrinted, arguments))
    }

    /// `None` if the program has a function of its own under that name.
    fn check_effect(&mut self, effect: Effect, arguments: &[Expr]) -> Option<Stmt> {
        let (entry, address, kind) = match effect {
            Bytes(address, bytes, kind) => {
                return Some(self.access(self.pointer(arguments, address)?, self.size(arguments, bytes)?, kind));
            }
            Items(address, factors, kind) => {
                let [size, count] = factors.map(|factor| self.size(arguments, factor));
                let bytes = self.code.integer(size?, IntegerOperator::Multiply, count?);
                return Some(self.access(self.pointer(arguments, address)?, bytes, kind));
            }
            Start(address, kind) => return Some(self.access(self.pointer(arguments, address)?, self.number(1), kind)),
            Text(address, kind) => (Entry::AccessString, address, kind),
            Descriptor(address, kind) => (Entry::AccessDescriptor, address, kind),
            Unmasked(address, mask) if arguments.get(mask)?.integer_value() == Some(0) => {
                (Entry::AccessDescriptor, address, READS)
            }
            Waits | Listens => {
                return Some(self.check(Entry::Synchronised, vec![self.number(matches!(effect, Listens).into())]));
            }
            Prints(_) | Scans(_) | Unmasked(..) | Lock(_) | Spawns => return None,
        };
        Some(self.check(entry, vec![self.pointer(arguments, address)?, self.number(kind)]))
    }
}
