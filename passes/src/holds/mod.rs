//! The pass `holds`: gives the runtime a type hint where the program holds memory in a pointer of a new type.
//!
//! ```text
//! double *a = checked_alloc(n);    =>    double *a = ({ result = (double *)checked_alloc(n);
//!                                                       track hold(result, double); result; });
//! get((void **)&a, n);             =>    ({ get((void **)&a, n); track hold(a, double); });
//! for (; i < n; i++)               =>    if (i < n) track converted((int *)buffer, int);
//!   ((int *)buffer)[i] = i;              for (; i < n; i++) ((int *)buffer)[i] = i;
//! ```
//!
//! `hold` types a block at its birth, without any knowledge of the wrapper or pool that it came from. All other
//! conversions are `converted`, which only a client of the C interface switches on: the checks learn a buffer's type
//! from the pass `buffers`.

mod comparators;
pub(crate) mod headers;
pub(crate) mod invariant;
mod retyping;

use rustc_hash::FxHashMap;
use typeart_asr::*;

use self::comparators::comparators;
use self::headers::{Headers, is_bookkeeping, steps_back};
use self::invariant::SimpleLoop;
pub(crate) use self::retyping::stored_through;
use self::retyping::{converted_to, copied_as, punned_as};
use crate::Error;
use crate::contracts::ASSERTION;
use crate::edit::{Editor, only_if, track};
use crate::heap::allocators::Allocators;
use crate::heap::whole_elements;
use crate::inspect::{
    as_written, containers, is_inert, is_pointer, is_raw_pointer, is_sealed, points_into_variable, unconverted,
    unconverted_mut, variable_of,
};
use crate::manager::Context;
use crate::provenance::{Provenance, Source};

pub(crate) fn run(unit: &mut Unit, context: &mut Context) -> Result<(), Error> {
    let allocators = Allocators::find(unit, context.settings);
    let comparators = comparators(unit);
    // Fortran's pointers are passed without a word, and an assertion asks about the memory itself.
    let needs_all =
        unit.settings.language == Language::Fortran || unit.symbols.iter().any(|(_, it)| it.name == ASSERTION);
    let (editor, functions) = Editor::split(unit);
    let count = &mut context.statistics.holds;
    let mut pass = InsertHolds {
        editor,
        allocators,
        headers: Headers::default(),
        pointers: Provenance::default(),
        needs_all,
        hoisting: None,
        temporaries: FxHashMap::default(),
        count,
    };
    for function in functions.iter_mut().filter(|function| !comparators.contains(&function.symbol)) {
        pass.headers = Headers::of(function, &pass.editor, &context.api);
        pass.pointers = Provenance::of(&function.body, pass.editor.tables());
        pass.body(&mut function.body);
    }
    Ok(())
}

struct InsertHolds<'a> {
    editor: Editor<'a>,
    allocators: Allocators,
    headers: Headers,
    pointers: Provenance,
    needs_all: bool,
    /// Present in code that every pass of a simple loop runs: that loop, and the holds that go in front of it.
    hoisting: Option<(SimpleLoop, Vec<Stmt>)>,
    /// The conversions that a front end has put into temporaries, as with `memcpy`'s destination, which it returns.
    temporaries: FxHashMap<SymbolId, Expr>,
    count: &'a mut usize,
}

impl Rewriter for InsertHolds<'_> {
    fn stmt(&mut self, stmt: &mut Stmt) {
        if is_sealed(stmt) {
            return;
        }
        match &mut stmt.kind {
            StmtKind::Loop(the_loop) => {
                let mut statements = self.rewrite_loop(the_loop);
                if !statements.is_empty() {
                    let kind = std::mem::replace(&mut stmt.kind, StmtKind::Break);
                    statements.push(Stmt { kind, location: stmt.location });
                    stmt.kind = StmtKind::Block(Block::of(statements));
                }
            }
            StmtKind::Declare { variable, value: Some(Initialiser::Value(value)), length: None } => {
                self.note_temporary(*variable, value);
                self.expr(value);
            }
            _ => stmt.walk_mut(self),
        }
    }

    fn expr(&mut self, expr: &mut Expr) {
        let types = &*self.editor.types;
        match &expr.kind {
            _ if is_inert(expr) => {}
            ExprKind::Convert(_) if let Some(element) = converted_to(types, expr) => self.conversion(expr, element),
            ExprKind::PointerOffset { pointer, .. } if let Some(header) = self.header_before(pointer, expr) => {
                self.step_to_header(expr, header);
            }
            ExprKind::Load(place) if let Some(element) = punned_as(types, place) => {
                expr.walk_mut(self);
                self.hold(expr, element, false, false);
            }
            ExprKind::Call(_) | ExprKind::Intrinsic(Intrinsic::CopyMemory | Intrinsic::MoveMemory, _) => {
                self.call(expr)
            }
            ExprKind::And(..) | ExprKind::Or(..) | ExprKind::Conditional { .. } | ExprKind::Block { .. } => {
                let hoisting = self.hoisting.take();
                expr.walk_mut(self);
                self.hoisting = hoisting;
            }
            _ => expr.walk_mut(self),
        }
    }
}

impl InsertHolds<'_> {
    /// Returns the statements that go in front of the loop.
    fn rewrite_loop(&mut self, the_loop: &mut Loop) -> Vec<Stmt> {
        self.hoisting = SimpleLoop::analyse(self.editor.types, the_loop).map(|facts| (facts, Vec::new()));
        let is_straight = |stmt: &&Stmt| matches!(stmt.kind, StmtKind::Evaluate(_) | StmtKind::Declare { .. });
        let statements = &mut innermost_block(&mut the_loop.body).statements;
        let straight = statements.iter().take_while(is_straight).count();
        statements[..straight].iter_mut().for_each(|stmt| self.stmt(stmt));
        let holds = self.hoisting.take().map(|(_, holds)| holds).unwrap_or_default();
        statements[straight..].iter_mut().for_each(|stmt| self.stmt(stmt));
        let entry_test = the_loop.condition.as_ref().filter(|_| !holds.is_empty() && !the_loop.body_first).cloned();
        the_loop.condition.walk_mut(self);
        the_loop.step.walk_mut(self);
        only_if(entry_test, holds)
    }

    fn conversion(&mut self, expr: &mut Expr, element: TypeId) {
        let is_needed = self.is_needed(expr, element);
        let hinted = whole_elements(self.editor.types, expr, element);
        let types = &*self.editor.types;
        let is_sized_so = self.headers.is_sized_as_one(types, expr, element);
        let origin = unconverted_mut(types, expr);
        let is_header =
            is_sized_so || self.headers.may_be(types, element) || steps_back(origin) && is_bookkeeping(types, element);
        // The pass `heap` gives a new block its first type.
        let is_new = self.allocators.is_new_block(origin);
        match origin.kind {
            ExprKind::Convert(_) => origin.walk_mut(self),
            _ => self.expr(origin),
        }
        if !is_new {
            self.hold(expr, if is_header { element } else { hinted }, is_header, is_needed);
        }
    }

    /// Whether a conversion gives a new block its type, or carves a typed one up.
    fn is_needed(&self, conversion: &Expr, element: TypeId) -> bool {
        let tables = self.editor.tables();
        let (types, origin) = (tables.types, unconverted(tables.types, conversion));
        let is_number = matches!(types[element], Type::Integer(_) | Type::Real(_) | Type::Complex(_));
        match self.pointers.source(origin, tables) {
            Source::Returned => true,
            // A `char *` that a variable keeps is a workspace.
            Source::Result => types.pointee(origin.ty).is_some_and(|pointee| types[pointee] == Type::Void),
            Source::Declared => points_into_variable(types, origin),
            Source::Typed(_) => is_number || matches!(origin.kind, ExprKind::PointerOffset { .. }),
            _ => false,
        }
    }

    /// The header's type, if `moved` reads `(struct header *)payload - 1`. With a call as its operand, that would make
    /// a new array start at 1.
    fn header_before(&self, pointer: &Expr, moved: &Expr) -> Option<TypeId> {
        let types = &*self.editor.types;
        let is_step = steps_back(moved) && !matches!(unconverted(types, pointer).kind, ExprKind::Call(_));
        is_step.then(|| converted_to(types, as_written(pointer)))?.filter(|element| is_bookkeeping(types, *element))
    }

    fn step_to_header(&mut self, moved: &mut Expr, header: TypeId) {
        if let ExprKind::PointerOffset { pointer, .. } = &mut moved.kind {
            let payload = unconverted_mut(self.editor.types, pointer);
            payload.walk_mut(self);
        }
        self.hold(moved, header, true, false);
    }

    fn hold(&mut self, pointer: &mut Expr, element: TypeId, single: bool, is_needed: bool) {
        *self.count += 1;
        let location = pointer.location;
        let is_needed = is_needed || self.needs_all;
        let hold = |address: &Expr| match address.clone() {
            address if is_needed => track(Track::Hold { address, element, single }, location),
            address => track(Track::Converted { address, element, single }, location),
        };
        match &mut self.hoisting {
            Some((the_loop, holds)) if the_loop.is_invariant(pointer) => holds.push(hold(pointer)),
            _ => self.editor.surround(pointer, Block::default(), |_, address| address.map(hold).into_iter().collect()),
        }
    }

    fn note_temporary(&mut self, variable: SymbolId, value: &Expr) {
        let is_temporary =
            matches!(self.editor.symbols[variable].kind, SymbolKind::Local(Local { origin: Origin::Temporary, .. }));
        if is_temporary && is_raw_pointer(self.editor.types, value.ty) && matches!(value.kind, ExprKind::Convert(_)) {
            self.temporaries.insert(variable, value.clone());
        }
    }

    /// The argument, or what it stands for if it reads a front end's temporary.
    fn in_source<'e>(&'e self, argument: &'e Expr) -> &'e Expr {
        let ExprKind::Load(place) = &argument.kind else { return argument };
        variable_of(place).and_then(|variable| self.temporaries.get(&variable)).unwrap_or(argument)
    }

    fn is_copy(&self, expr: &Expr) -> bool {
        let ExprKind::Call(call) = &expr.kind else { return true };
        call.direct_callee()
            .is_some_and(|callee| matches!(self.editor.symbols[callee].link_name(), "memcpy" | "memmove"))
    }

    /// A callee may store a pointer through an argument, and a copy may change its destination's type.
    fn call(&mut self, expr: &mut Expr) {
        let (types, is_copy) = (&*self.editor.types, self.is_copy(expr));
        if self.allocators.called_by(expr).is_some() {
            return expr.walk_mut(self);
        }
        let given = &*arguments(expr);
        let copied = match given {
            [destination, source, ..] if is_copy => copied_as(types, self.in_source(destination), source),
            _ => None,
        };
        let slot = |(index, argument)| {
            let argument = self.in_source(argument);
            Some((index, stored_through(types, argument, is_copy && index == 0)?, named_pointer(types, argument)))
        };
        let slots: Vec<_> = given.iter().enumerate().filter_map(slot).collect();
        expr.walk_mut(self);
        if let Some(element) = copied {
            self.hold(&mut arguments(expr)[0], element, false, true);
        }
        if !slots.is_empty() {
            self.hold_after_call(expr, slots);
        }
    }

    /// Each slot is an argument's number, the type that its pointer points to, and a load of that if it has a name.
    fn hold_after_call(&mut self, expr: &mut Expr, slots: Vec<(usize, TypeId, Option<Expr>)>) {
        let location = expr.location;
        let mut before = Block::default();
        if let Some((last, ..)) = slots.iter().rfind(|(_, _, named)| named.is_none()) {
            match &mut expr.kind {
                ExprKind::Call(call) => self.editor.evaluate_operands_first(&mut before, call, *last),
                _ => (arguments(expr)[..=*last].iter_mut())
                    .for_each(|argument| self.editor.evaluate_first(&mut before, "argument", argument)),
            }
        }
        *self.count += slots.len();
        let holds = slots.into_iter().map(|(index, element, named)| match named {
            Some(address) => Track::Hold { address, element, single: false },
            None => Track::HoldStored { slot: arguments(expr)[index].clone(), element },
        });
        let holds = holds.map(|hold| track(hold, location)).collect();
        self.editor.surround(expr, before, |_, _| holds);
    }
}

/// The block itself, or the one that is all it holds.
fn innermost_block(mut block: &mut Block) -> &mut Block {
    while matches!(block.statements[..], [Stmt { kind: StmtKind::Block(_), .. }]) {
        let StmtKind::Block(inner) = &mut block.statements[0].kind else { unreachable!("just matched") };
        block = inner;
    }
    block
}

fn arguments(expr: &mut Expr) -> &mut [Expr] {
    match &mut expr.kind {
        ExprKind::Call(Call { arguments, .. }) | ExprKind::Intrinsic(_, arguments) => arguments,
        _ => &mut [],
    }
}

/// For `&variable` or `&variable.member`, which outlive any call: a load of that pointer.
fn named_pointer(types: &TypeTable, slot: &Expr) -> Option<Expr> {
    let ExprKind::AddressOf(place) = &unconverted(types, slot).kind else { return None };
    let is_named =
        |place: &Place| !place.volatile && matches!(place.kind, PlaceKind::Variable(_) | PlaceKind::Member(..));
    (is_pointer(types, place.ty) && containers(place).all(is_named)).then(|| (**place).clone().load(types))
}
