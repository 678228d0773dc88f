//! What closures are at run time: their blocks, the area for arguments, and the functions that handle both.
//!
//! ```text
//! struct closure { void *code; size_t references, held; void *closures[held]; struct captures captures; };
//! ```
//!
//! `closures` repeats the captures that are closures themselves, so that one function can release any block.

use rustc_hash::{FxHashMap, FxHashSet};
use typeart_asr::*;

use crate::edit::{Editor, only_if};
use crate::generate::{Heap, declare, member, statement, while_loop};

/// The header's words.
const CODE: u64 = 0;
const REFERENCES: u64 = 1;
const HELD: u64 = 2;
const HEADER_WORDS: u64 = 3;
const WORD_BYTES: u64 = 8;

/// Values that do not fit the area travel in a heap block, whose address is in the area.
const AREA_WORDS: u64 = 16;
const AREA_ALIGN: u32 = 16;

pub(super) struct Support<'a> {
    pub editor: Editor<'a>,
    pub made: Vec<FunctionDefinition>,
    /// For the functions that are made from here on.
    pub location: Location,
    /// The functions whose code is certainly that of this unit.
    pub own_functions: FxHashSet<SymbolId>,
    heap: Heap,
    /// By name, and by the type of closure that it is for.
    functions: FxHashMap<(&'static str, Option<TypeId>), SymbolId>,
    /// The records in which values of these types travel.
    packets: FxHashMap<Vec<TypeId>, TypeId>,
}

impl<'a> Support<'a> {
    pub fn new(editor: Editor<'a>, defined: &[FunctionDefinition]) -> Self {
        let is_final = |id: &SymbolId| editor.symbols[*id].linking().is_some_and(|it| it.linkage != Linkage::Weak);
        let own_functions = defined.iter().map(|function| function.symbol).filter(is_final).collect();
        let (functions, packets) = Default::default();
        Self {
            editor,
            made: Vec::new(),
            location: Location::NOWHERE,
            own_functions,
            heap: Heap::default(),
            functions,
            packets,
        }
    }

    pub fn is_closure(&self, ty: TypeId) -> bool {
        matches!(self.editor.types[ty], Type::Closure(_))
    }

    /// `void (void *self, void *area)`
    fn code_type(&mut self) -> TypeId {
        let (void, pointer) = (self.editor.types.void(), self.editor.void_pointer());
        self.editor.function_type(void, vec![pointer; 2])
    }

    pub fn code_symbol(&mut self, name: &str, location: Location) -> SymbolId {
        let ty = self.code_type();
        self.editor.internal_function(name, ty, location)
    }

    pub fn code_address(&mut self, code: SymbolId) -> Expr {
        self.editor.function_address(code, Location::NOWHERE).converted(self.editor.void_pointer())
    }

    pub fn as_code(&mut self, address: Expr) -> Expr {
        let ty = self.code_type();
        address.converted(self.editor.types.pointer_to(ty))
    }

    pub fn code_of(&mut self, closure: SymbolId) -> Expr {
        self.pointer_at(closure, CODE).load(self.editor.types)
    }

    /// An object in the block that a local points to.
    fn part(&mut self, closure: SymbolId, offset: u64, ty: TypeId) -> Place {
        let start = Expr { ty: self.editor.void_pointer(), ..self.editor.load(closure) };
        let offset = self.editor.constant_size(offset, Location::NOWHERE);
        self.editor.view(if offset.integer_value() == Some(0) { start } else { self.editor.offset(start, offset) }, ty)
    }

    fn pointer_at(&mut self, closure: SymbolId, word: u64) -> Place {
        let ty = self.editor.void_pointer();
        self.part(closure, word * WORD_BYTES, ty)
    }

    fn number_at(&mut self, closure: SymbolId, word: u64) -> Place {
        let ty = self.editor.types.unsigned(64);
        self.part(closure, word * WORD_BYTES, ty)
    }

    /// How many of the captures are closures, and where the captures start.
    fn layout(&self, environment: TypeId) -> (u64, u64) {
        let types = &*self.editor.types;
        let held = types.fields(environment).iter().filter(|field| self.is_closure(field.ty)).count() as u64;
        (held, ((HEADER_WORDS + held) * WORD_BYTES).next_multiple_of(types.align_of(environment).into()))
    }

    pub fn captures(&mut self, closure: SymbolId, environment: TypeId) -> Place {
        self.part(closure, self.layout(environment).1, environment)
    }

    /// The steps that leave a new closure in a local.
    pub fn fill_closure(
        &mut self,
        local: SymbolId,
        code: SymbolId,
        environment: TypeId,
        values: Vec<Expr>,
    ) -> Vec<Expr> {
        let (held, start) = self.layout(environment);
        let align = u64::from(self.editor.types.align_of(environment)).max(WORD_BYTES);
        let bytes = (start + self.editor.types.size_of(environment).unwrap_or(0)).next_multiple_of(align);
        let mut arguments = vec![self.code_address(code)];
        arguments.extend([align, bytes, held].map(|number| self.editor.constant_size(number, Location::NOWHERE)));
        let block = self.call("closure.new", arguments, true, Self::write_new);
        let (mut steps, mut word) = (vec![self.editor.variable(local).assign(block)], HEADER_WORDS);
        let types: Vec<_> = self.editor.types.fields(environment).iter().map(|field| field.ty).collect();
        for ((index, ty), value) in (0..).zip(types).zip(values) {
            let mut store = member(self.captures(local, environment), index, ty).assign(value);
            if self.is_closure(ty) {
                store = self.pointer_at(local, word).assign(store);
                word += 1;
            }
            steps.push(store);
        }
        steps
    }

    pub fn retain(&mut self, closure: Expr) -> Expr {
        Expr { ty: closure.ty, ..self.call("closure.retain", vec![closure], true, Self::write_retain) }
    }

    pub fn release(&mut self, closure: Expr) -> Expr {
        self.call("closure.release", vec![closure], false, Self::write_release)
    }

    /// Calls a function that returns a `void *` or nothing. On first use, `write` makes its code from its parameters.
    fn call(
        &mut self,
        name: &'static str,
        arguments: Vec<Expr>,
        returns_pointer: bool,
        write: fn(&mut Self, &[SymbolId]) -> Block,
    ) -> Expr {
        if !self.functions.contains_key(&(name, None)) {
            let pointer = self.editor.void_pointer();
            let types = arguments.iter().map(|it| if self.is_closure(it.ty) { pointer } else { it.ty }).collect();
            let result = if returns_pointer { pointer } else { self.editor.types.void() };
            self.define((name, None), result, types, write);
        }
        self.editor.call_function(self.functions[&(name, None)], arguments)
    }

    fn define(
        &mut self,
        key: (&'static str, Option<TypeId>),
        result: TypeId,
        types: Vec<TypeId>,
        write: impl FnOnce(&mut Self, &[SymbolId]) -> Block,
    ) {
        let parameters = self.parameters(&types);
        let ty = self.editor.function_type(result, types);
        let symbol = self.editor.internal_function(key.0, ty, self.location);
        self.functions.insert(key, symbol);
        let block = write(self, &parameters);
        self.made.push(FunctionDefinition { symbol, body: Body { parameters, labels: Vec::new(), block } });
    }

    fn parameters(&mut self, types: &[TypeId]) -> Vec<SymbolId> {
        types.iter().map(|ty| self.editor.temporary("value", *ty)).collect()
    }

    /// Declares a local in the block.
    fn local(&mut self, block: &mut Block, name: &str, value: Expr) -> SymbolId {
        let local = self.editor.temporary(name, value.ty);
        declare(block, local, value);
        local
    }

    /// `(code, align, bytes, held)`
    fn write_new(&mut self, parameters: &[SymbolId]) -> Block {
        let [code, align, bytes, held] = std::array::from_fn(|index| self.editor.load(parameters[index]));
        let (memory, mut block) = (self.heap.allocate(&mut self.editor, align, bytes), Block::default());
        let closure = self.local(&mut block, "closure", memory);
        let one = self.editor.constant_size(1, Location::NOWHERE);
        block.statements.extend([
            self.pointer_at(closure, CODE).assign(code).into_stmt(),
            self.number_at(closure, REFERENCES).assign(one).into_stmt(),
            self.number_at(closure, HELD).assign(held).into_stmt(),
        ]);
        block.statements.extend(self.editor.returning(self.editor.load(closure)));
        block
    }

    /// Yields the count before. Threads may share a closure.
    fn count(&mut self, closure: SymbolId, operator: AtomicOperator, ordering: Ordering) -> Expr {
        let counter = self.number_at(closure, REFERENCES).address(self.editor.types);
        let one = self.editor.constant_size(1, Location::NOWHERE);
        let (ty, operation) = (one.ty, AtomicOperation::Modify(operator));
        let atomic = Atomic { operation, ordering, arguments: vec![counter, one], volatile: false };
        Expr::new(ExprKind::Atomic(atomic), ty, Location::NOWHERE)
    }

    fn if_set(&mut self, local: SymbolId, statements: Vec<Stmt>) -> Vec<Stmt> {
        only_if(Some(self.editor.truth(self.editor.load(local))), statements)
    }

    fn write_retain(&mut self, parameters: &[SymbolId]) -> Block {
        let count = self.count(parameters[0], AtomicOperator::Add, Ordering::Relaxed).into_stmt();
        let mut statements = self.if_set(parameters[0], vec![count]);
        statements.extend(self.editor.returning(self.editor.load(parameters[0])));
        Block::of(statements)
    }

    /// `if (closure && --closure->references == 0) { closure->code = dead; dead = closure; }`
    fn drop_reference(&mut self, closure: SymbolId, dead: SymbolId) -> Vec<Stmt> {
        let before = self.count(closure, AtomicOperator::Subtract, Ordering::AcquireRelease);
        let was_last = self.editor.compare(before, Relation::Equal, 1);
        let link = self.pointer_at(closure, CODE).assign(self.editor.load(dead)).into_stmt();
        let add = only_if(Some(was_last), vec![link, self.editor.assignment(dead, self.editor.load(closure))]);
        self.if_set(closure, add)
    }

    /// The blocks to free wait in a list, since recursion over a long chain of closures would exhaust the stack.
    fn write_release(&mut self, parameters: &[SymbolId]) -> Block {
        let [mut block, mut each_dead, mut each_held] = std::array::from_fn(|_| Block::default());
        let null = self.editor.null();
        let dead = self.local(&mut block, "dead", null);
        block.statements.extend(self.drop_reference(parameters[0], dead));

        let closure = self.local(&mut each_dead, "closure", self.editor.load(dead));
        let next = self.code_of(closure);
        each_dead.statements.push(self.editor.assignment(dead, next));
        let held = self.number_at(closure, HELD).load(self.editor.types);
        let left = self.local(&mut each_dead, "left", held);

        let fewer = self.editor.arithmetic(self.editor.load(left), IntegerOperator::Subtract, 1);
        each_held.statements.push(self.editor.assignment(left, fewer));
        let first = self.pointer_at(closure, HEADER_WORDS).address(self.editor.types);
        let (slot, pointer) = (self.editor.offset(first, self.editor.load(left)), self.editor.void_pointer());
        let held = self.editor.view(slot, pointer).load(self.editor.types);
        let held = self.local(&mut each_held, "held", held);
        each_held.statements.extend(self.drop_reference(held, dead));

        let [any_left, any_dead, memory] = [left, dead, closure].map(|local| self.editor.load(local));
        each_dead.statements.push(while_loop(self.editor.truth(any_left), each_held));
        each_dead.statements.push(self.heap.free(&mut self.editor, memory).into_stmt());
        block.statements.push(while_loop(self.editor.truth(any_dead), each_dead));
        block
    }

    /// The function that calls a closure of this type, which it takes first.
    pub fn caller(&mut self, closure: TypeId) -> SymbolId {
        let key = ("closure.call", Some(closure));
        if !self.functions.contains_key(&key) {
            let FunctionType { result, parameters, .. } = self.editor.signature(closure);
            self.define(key, result, [vec![closure], parameters].concat(), |this, parameters| {
                let code = this.code_of(parameters[0]);
                let code = this.as_code(code);
                this.write_call(code, this.editor.load(parameters[0]), &parameters[1..], result)
            });
        }
        self.functions[&key]
    }

    /// The body of a function of this type that only calls its twin.
    pub fn entry_to(&mut self, twin: SymbolId, ty: TypeId) -> Body {
        let FunctionType { result, parameters, .. } = self.editor.signature(ty);
        let (code, null) = (self.editor.function_address(twin, Location::NOWHERE), self.editor.null());
        let parameters = self.parameters(&parameters);
        Body { block: self.write_call(code, null, &parameters, result), parameters, labels: Vec::new() }
    }

    fn write_call(&mut self, code: Expr, closure: Expr, parameters: &[SymbolId], result: TypeId) -> Block {
        let editor = &mut self.editor;
        let words = Type::Array { element: editor.types.unsigned(64), length: Some(AREA_WORDS) };
        let kind = SymbolKind::Local(Local { origin: Origin::Temporary, align: Some(AREA_ALIGN), ..Local::default() });
        let area = Symbol { name: "area".into(), ty: editor.types.intern(words), kind, location: Location::NOWHERE };
        let area = editor.symbols.add(area);
        let mut block = Block { symbols: vec![area], ..Block::default() };
        let area = editor.variable(area).address(editor.types).converted(editor.void_pointer());

        let arguments = parameters.iter().map(|parameter| editor.load(*parameter)).collect();
        self.send(&mut block, area.clone(), arguments);
        block.statements.push(self.editor.call(code, vec![closure, area.clone()]).into_stmt());
        if !self.editor.is_void(result) {
            let result = self.editor.temporary("result", result);
            self.receive(&mut block, area, &[result]);
            block.statements.push(statement(StmtKind::Return { value: Some(self.editor.load(result)) }));
        }
        block
    }

    /// Where values of these types travel, and the heap block's address if they do not fit the area.
    fn packet(&mut self, area: Expr, types: Vec<TypeId>) -> (Place, Option<Place>) {
        let pointer = area.ty;
        let types: Vec<_> = types.into_iter().map(|ty| if self.is_closure(ty) { pointer } else { ty }).collect();
        let packet = *self.packets.entry(types).or_insert_with_key(|types| {
            self.editor.record("packet", &types.iter().map(|ty| ("value", *ty)).collect::<Vec<_>>())
        });
        let types = &*self.editor.types;
        if types.size_of(packet) <= Some(AREA_WORDS * WORD_BYTES) && types.align_of(packet) <= AREA_ALIGN {
            return (self.editor.view(area, packet), None);
        }
        let address = self.editor.view(area, pointer);
        (self.editor.view(address.clone().load(self.editor.types), packet), Some(address))
    }

    fn start_packet(&mut self, block: &mut Block, area: Expr, types: Vec<TypeId>) -> Place {
        let (packet, address) = self.packet(area, types);
        let allocation = address.map(|address| address.assign(self.heap.allocate_object(&mut self.editor, packet.ty)));
        block.statements.extend(allocation.map(Expr::into_stmt));
        packet
    }

    pub fn send(&mut self, block: &mut Block, area: Expr, values: Vec<Expr>) {
        let packet = self.start_packet(block, area, values.iter().map(|value| value.ty).collect());
        let store = |(index, value): (u32, Expr)| member(packet.clone(), index, value.ty).assign(value).into_stmt();
        block.statements.extend((0..).zip(values).map(store));
    }

    /// Without a value, the caller still gets one.
    pub fn send_result(&mut self, area: SymbolId, result: TypeId, value: Option<Expr>) -> Block {
        let (mut block, area) = (Block::default(), self.editor.load(area));
        match value {
            value if self.editor.is_void(result) => block.statements.extend(value.map(Expr::into_stmt)),
            Some(value) => self.send(&mut block, area, vec![value]),
            None if self.is_closure(result) => {
                let null = self.editor.null();
                self.send(&mut block, area, vec![null]);
            }
            None => _ = self.start_packet(&mut block, area, vec![result]),
        }
        block
    }

    /// Declares locals with the values that were sent.
    pub fn receive(&mut self, block: &mut Block, area: Expr, locals: &[SymbolId]) {
        let types: Vec<_> = locals.iter().map(|local| self.editor.symbols[*local].ty).collect();
        let (packet, address) = self.packet(area, types.clone());
        for ((index, ty), local) in (0..).zip(types).zip(locals) {
            declare(block, *local, member(packet.clone(), index, ty).load(self.editor.types));
        }
        let address = address.map(|address| address.load(self.editor.types));
        block.statements.extend(address.map(|address| self.heap.free(&mut self.editor, address).into_stmt()));
    }
}
