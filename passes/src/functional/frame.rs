//! Moves the variables that need memory to the heap, where they outlive tail calls. All other locals are plain values.
//!
//! ```text
//! int a[4];                 frame = allocate(struct frame { int a[4]; }); defer free(frame);
//! double line[n];     =>    line = allocate(n * 8); defer free(line);
//! f(a, line);               f(frame->a, *line);
//! ```
//!
//! The result is only for `flatten`: its deferred expressions hold blocks, and its locals may be listed nowhere.

use rustc_hash::FxHashMap;
use typeart_asr::*;

use crate::edit::{Editor, track};
use crate::generate::{GrowingRecord, Heap, declaration, declare, member, sequence, statement, take_kind, while_loop};
use crate::usage::{Usage, flag_outputs};

/// What the x86-64 ABI gives every array of at least this size.
const ARRAY_ALIGN: u32 = 16;

/// `given` are the locals that have a value from the start. `argument_list` points to a started `va_list`.
pub(super) fn move_to_heap(
    editor: &mut Editor,
    heap: &mut Heap,
    usage: &Usage,
    mut code: Block,
    given: &[SymbolId],
    argument_list: Option<SymbolId>,
) -> Block {
    let pointer = editor.void_pointer();
    let allocas = usage.alloca_align.map(|align| (editor.temporary("allocas", pointer), align.max(ARRAY_ALIGN)));
    let mut mover = Mover {
        editor,
        heap,
        usage,
        frame: None,
        places: FxHashMap::default(),
        prologue: Vec::new(),
        allocas,
        tracks_allocas: false,
        argument_list,
        end: code.end,
    };
    for &variable in given {
        if let Some(place) = mover.place_of(variable) {
            let store = mover.initialise(place, Initialiser::Value(mover.editor.load(variable)));
            mover.prologue.push(store.into_stmt());
        }
    }
    mover.block(&mut code);
    mover.enclose(code)
}

struct Mover<'a, 'u> {
    editor: &'a mut Editor<'u>,
    heap: &'a mut Heap,
    usage: &'a Usage,
    /// The local that points to the frame, and the frame's type.
    frame: Option<(SymbolId, GrowingRecord)>,
    places: FxHashMap<SymbolId, Place>,
    prologue: Vec<Stmt>,
    /// The local that points to the latest block of `alloca`, and the size of the header that links it to the one before.
    allocas: Option<(SymbolId, u32)>,
    tracks_allocas: bool,
    argument_list: Option<SymbolId>,
    end: Location,
}

impl Rewriter for Mover<'_, '_> {
    fn body(&mut self, _: &mut Body) {}

    fn block(&mut self, block: &mut Block) {
        for mut stmt in std::mem::take(&mut block.statements) {
            stmt.walk_mut(self);
            let location = stmt.location;
            match take_kind(&mut stmt) {
                StmtKind::Declare { variable, length: Some(length), value } => {
                    self.variable_array(block, variable, length, value.is_some());
                }
                StmtKind::Declare { variable, value, .. } if let Some(place) = self.place_of(variable) => {
                    let store = value.map(|value| StmtKind::Evaluate(self.initialise(place, value)));
                    block.statements.extend(store.map(|kind| Stmt { kind, location }));
                }
                StmtKind::Track(Track::Stack { variable, element, bytes }) => {
                    let is_fixed = self.editor.types.size_of(self.editor.symbols[variable].ty).is_some();
                    let tracking = self.track(variable, element, bytes, location);
                    if is_fixed { &mut self.prologue } else { &mut block.statements }.extend(tracking);
                }
                StmtKind::Track(Track::StackBlock { address, bytes }) => {
                    self.tracks_allocas = true;
                    block.statements.push(track(Track::Heap { address, bytes, element: None, name: None }, location));
                }
                kind => block.statements.push(Stmt { kind, location }),
            }
        }
    }

    fn place(&mut self, place: &mut Place) {
        place.walk_mut(self);
        let moved = match &mut place.kind {
            PlaceKind::Variable(variable) => self.place_of(*variable),
            PlaceKind::Initialised(variable, value) => {
                let value = std::mem::replace(value, Initialiser::Zero);
                self.place_of(*variable).map(|home| self.initialised(home, value))
            }
            PlaceKind::Temporary(value) => {
                let home = self.field("temporary", place.ty, None);
                Some(self.initialised(home, Initialiser::Value(value.clone())))
            }
            _ => None,
        };
        if let Some(moved) = moved {
            place.kind = moved.kind;
        }
    }

    fn expr(&mut self, expr: &mut Expr) {
        expr.walk_mut(self);
        match &mut expr.kind {
            ExprKind::Intrinsic(Intrinsic::StackAllocate { .. }, arguments) => {
                *expr = self.alloca(arguments.remove(0)).converted(expr.ty);
            }
            ExprKind::Intrinsic(intrinsic @ Intrinsic::StartArguments, arguments) => {
                *intrinsic = Intrinsic::CopyArguments;
                arguments.extend(self.argument_list.map(|list| self.editor.load(list)));
            }
            _ => self.store_flags(expr),
        }
    }
}

impl Mover<'_, '_> {
    /// Where the variable is now, if it needs memory.
    fn place_of(&mut self, variable: SymbolId) -> Option<Place> {
        if let Some(place) = self.places.get(&variable) {
            return Some(place.clone());
        }
        let Symbol { name, ty, kind: SymbolKind::Local(local), .. } = &self.editor.symbols[variable] else {
            return None;
        };
        let used = self.usage.of_variable(variable);
        if !used.is_shared && !used.is_taken_apart && self.is_value(*ty) {
            return None;
        }
        let place = self.field(&name.clone(), *ty, local.align);
        self.places.insert(variable, place.clone());
        Some(place)
    }

    fn is_value(&self, ty: TypeId) -> bool {
        !matches!(self.editor.types[ty], Type::Array { .. } | Type::Atomic(_))
    }

    /// What cannot be assigned as a whole lies in a record of its own, which can.
    fn field(&mut self, name: &str, ty: TypeId, align: Option<u32>) -> Place {
        let stored = if self.is_value(ty) { ty } else { self.editor.record(name, &[(name, ty)]) };
        let editor = &mut *self.editor;
        let (pointer, record) = self.frame.get_or_insert_with(|| {
            let record = GrowingRecord::new(editor.types, "frame");
            // No variable shares the block's address, so their records at run time stay apart from its own.
            let byte = editor.types.unsigned(8);
            record.add(editor.types, "start", byte, 1);
            let pointer = editor.types.pointer_to(record.ty);
            (editor.temporary("frame", pointer), record)
        });
        let is_large = editor.types.size_of(ty) >= Some(ARRAY_ALIGN.into());
        let index = record.add(editor.types, name, stored, align.unwrap_or(if is_large { ARRAY_ALIGN } else { 1 }));
        let field = member(Place::deref(editor.load(*pointer), record.ty), index, stored);
        if stored == ty { field } else { member(field, 0, ty) }
    }

    fn initialise(&mut self, place: Place, value: Initialiser) -> Expr {
        let (place, value) = match place.kind {
            PlaceKind::Member(record, _) if !self.is_value(place.ty) => {
                (*record, Initialiser::Parts { base: None, parts: vec![Part { index: 0, value }] })
            }
            _ => (place, value),
        };
        if let Initialiser::Value(value) = value {
            return place.assign(value);
        }
        let first = self.editor.temporary("first", place.ty);
        place.assign(self.editor.load(first).after(Block::of(vec![declaration(first, Some(value), Location::NOWHERE)])))
    }

    /// `*(place = value, &place)`
    fn initialised(&mut self, place: Place, value: Initialiser) -> Place {
        let (ty, address) = (place.ty, place.clone().address(self.editor.types));
        Place::deref(sequence(self.initialise(place, value), address), ty)
    }

    fn store_flags(&mut self, operation: &mut Expr) {
        let mut stores = Vec::new();
        for output in flag_outputs(operation) {
            if let Some(place) = self.place_of(output.into) {
                output.into = self.editor.twin(output.into);
                stores.push(place.assign(self.editor.load(output.into)).into_stmt());
            }
        }
        if !stores.is_empty() {
            self.editor.surround(operation, Block::default(), |_, _| stores);
        }
    }

    fn variable_array(&mut self, block: &mut Block, variable: SymbolId, length: Expr, is_zeroed: bool) {
        let editor = &mut *self.editor;
        let Symbol { name, ty, kind, location } = editor.symbols[variable].clone();
        let (Type::Array { element, .. }, SymbolKind::Local(local)) = (editor.types[ty].clone(), kind) else { return };
        let align = local.align.unwrap_or(editor.types.align_of(element)).max(ARRAY_ALIGN);
        let (align, [_, size]) = (editor.constant_size(align.into(), location), editor.align_and_size(element));
        let bytes = editor.product(length, size);
        let bytes = block.keep(editor.symbols, "bytes", bytes);
        let memory = self.heap.allocate(editor, align, bytes.clone()).converted(editor.types.pointer_to(ty));
        let pointer = block.keep(editor.symbols, &name, memory);
        block.statements.push(statement(StmtKind::Defer(self.heap.free(editor, pointer.clone()))));
        if is_zeroed {
            let zero = Expr::integer(0, editor.types.unsigned(8), location);
            block
                .statements
                .push(editor.intrinsic(Intrinsic::SetMemory, vec![pointer.clone(), zero, bytes]).into_stmt());
        }
        self.places.insert(variable, Place::deref(pointer, ty));
    }

    /// The statements that track the variable as a heap block, from here to the end of the scope.
    fn track(&mut self, variable: SymbolId, element: TypeId, bytes: Expr, location: Location) -> [Stmt; 2] {
        let address = self.place_of(variable).expect("a tracked variable is shared").address(self.editor.types);
        let name = Some(self.editor.symbols[variable].name.clone()).filter(|name| !name.is_empty());
        let end = Block::of(vec![track(Track::Free { address: address.clone() }, self.end)]);
        let element = Some(self.editor.types.flatten(element).0);
        [
            track(Track::Heap { address, bytes, element, name }, location),
            statement(StmtKind::Defer(self.editor.effects(end))),
        ]
    }

    fn alloca(&mut self, bytes: Expr) -> Expr {
        let (editor, (latest, header)) = (&mut *self.editor, self.allocas.expect("the body's usage has an `alloca`"));
        let header_size = editor.constant_size(header.into(), Location::NOWHERE);
        let bytes = editor.size(bytes);
        let bytes = editor.arithmetic(bytes, IntegerOperator::Add, header.into());
        let (memory, mut block) = (self.heap.allocate(editor, header_size.clone(), bytes), Block::default());
        let memory = block.keep(editor.symbols, "memory", memory);
        block.statements.push(editor.view(memory.clone(), memory.ty).assign(editor.load(latest)).into_stmt());
        block.statements.push(editor.assignment(latest, memory.clone()));
        editor.offset(memory, header_size).after(block)
    }

    fn free_allocas(&mut self, latest: SymbolId, header: u32) -> Expr {
        let (editor, mut body) = (&mut *self.editor, Block::default());
        let memory = editor.load(latest);
        let memory = body.keep(editor.symbols, "memory", memory);
        let earlier = editor.view(memory.clone(), memory.ty).load(editor.types);
        body.statements.push(editor.assignment(latest, earlier));
        if self.tracks_allocas {
            let header = editor.constant_size(header.into(), Location::NOWHERE);
            body.statements.push(track(Track::Free { address: editor.offset(memory.clone(), header) }, self.end));
        }
        body.statements.push(self.heap.free(editor, memory).into_stmt());
        let any_left = editor.truth(editor.load(latest));
        editor.effects(Block::of(vec![while_loop(any_left, body)]))
    }

    /// Puts the frame's life around the code.
    fn enclose(mut self, code: Block) -> Block {
        let mut block = Block::default();
        if let Some((pointer, record)) = &self.frame {
            let memory = self.heap.allocate_object(self.editor, record.ty);
            declare(&mut block, *pointer, memory.converted(self.editor.symbols[*pointer].ty));
            let frame = self.editor.load(*pointer);
            block.statements.push(statement(StmtKind::Defer(self.heap.free(self.editor, frame))));
        }
        if let Some((latest, header)) = self.allocas {
            declare(&mut block, latest, self.editor.null());
            block.statements.push(statement(StmtKind::Defer(self.free_allocas(latest, header))));
        }
        block.statements.append(&mut self.prologue);
        block.statements.push(statement(StmtKind::Block(code)));
        block
    }
}
