//! Short ways to write the code that a pass generates. A node without a location has that of the code before it.

use typeart_asr::*;

use crate::edit::{Editor, only_if};

const NOWHERE: Location = Location::NOWHERE;

pub(crate) fn statement(kind: StmtKind) -> Stmt {
    Stmt { kind, location: NOWHERE }
}

pub(crate) fn declaration(variable: SymbolId, value: Option<Initialiser>, location: Location) -> Stmt {
    Stmt { kind: StmtKind::Declare { variable, length: None, value }, location }
}

/// Adds a local to the block, and appends its declaration.
pub(crate) fn declare(block: &mut Block, variable: SymbolId, value: Expr) {
    let location = value.location;
    block.symbols.push(variable);
    block.statements.push(declaration(variable, Some(Initialiser::Value(value)), location));
}

pub(crate) fn while_loop(condition: Expr, body: Block) -> Stmt {
    let condition = Some(condition);
    statement(StmtKind::Loop(Loop { condition, step: None, body_first: false, must_progress: false, body }))
}

/// `(first, second)`
pub(crate) fn sequence(first: Expr, second: Expr) -> Expr {
    let (ty, location) = (second.ty, first.location);
    Expr::new(ExprKind::Sequence(Box::new(first), Box::new(second)), ty, location)
}

pub(crate) fn member(record: Place, index: u32, ty: TypeId) -> Place {
    let location = record.location;
    Place::new(PlaceKind::Member(Box::new(record), index), ty, location)
}

/// Takes the statement away, and leaves an empty block.
pub(crate) fn take_kind(stmt: &mut Stmt) -> StmtKind {
    std::mem::replace(&mut stmt.kind, StmtKind::Block(Block::default()))
}

impl Editor<'_> {
    pub fn temporary(&mut self, name: &str, ty: TypeId) -> SymbolId {
        self.symbols.add(Symbol::temporary(name, ty, NOWHERE))
    }

    /// Another local with the name and type of this one.
    pub fn twin(&mut self, variable: SymbolId) -> SymbolId {
        let Symbol { name, ty, location, .. } = &self.symbols[variable];
        self.symbols.add(Symbol::temporary(name, *ty, *location))
    }

    pub fn label(&mut self, name: &str) -> SymbolId {
        self.symbols.add(Symbol {
            name: name.into(),
            ty: self.types.void(),
            kind: SymbolKind::Label,
            location: NOWHERE,
        })
    }

    pub fn internal_function(&mut self, name: &str, ty: TypeId, location: Location) -> SymbolId {
        let kind = SymbolKind::Function(Function { linking: Linking::internal(None), ..Function::default() });
        self.symbols.add(Symbol { name: name.into(), ty, kind, location })
    }

    pub fn variable(&self, variable: SymbolId) -> Place {
        Place::variable(self.symbols, variable, NOWHERE)
    }

    pub fn load(&self, variable: SymbolId) -> Expr {
        self.variable(variable).load(self.types)
    }

    pub fn assignment(&self, variable: SymbolId, value: Expr) -> Stmt {
        Place::variable(self.symbols, variable, value.location).assign(value).into_stmt()
    }

    pub fn void_pointer(&mut self) -> TypeId {
        let void = self.types.void();
        self.types.pointer_to(void)
    }

    pub fn null(&mut self) -> Expr {
        Expr::integer(0, self.void_pointer(), NOWHERE)
    }

    pub fn is_void(&self, ty: TypeId) -> bool {
        self.types[ty] == Type::Void
    }

    pub fn function_type(&mut self, result: TypeId, parameters: Vec<TypeId>) -> TypeId {
        self.types.intern(Type::Function(FunctionType { result, parameters, variadic: false }))
    }

    /// Of a function, a pointer to one, or a closure.
    pub fn signature(&self, ty: TypeId) -> FunctionType {
        self.types.signature(ty).or(self.types.function(ty)).expect("the verifier found a function's type").clone()
    }

    /// It has the callee's ABI, if that is known by name.
    pub fn call(&self, callee: Expr, arguments: Vec<Expr>) -> Expr {
        let abi = match callee.kind {
            ExprKind::Function(id) if let SymbolKind::Function(function) = &self.symbols[id].kind => function.abi,
            _ => None,
        };
        let (signature, location) = (self.signature(callee.ty), callee.location);
        let abi = abi.filter(|_| arguments.len() == signature.parameters.len());
        let call = Call { callee: Box::new(callee), arguments, abi, keeps_line: false };
        Expr::new(ExprKind::Call(call), signature.result, location)
    }

    pub fn call_function(&mut self, function: SymbolId, arguments: Vec<Expr>) -> Expr {
        let callee = self.function_address(function, NOWHERE);
        self.call(callee, arguments)
    }

    /// `return value;`, also of `void`.
    pub fn returning(&self, value: Expr) -> Vec<Stmt> {
        match self.is_void(value.ty) {
            true => vec![value.into_stmt(), statement(StmtKind::Return { value: None })],
            false => vec![Stmt { location: value.location, kind: StmtKind::Return { value: Some(value) } }],
        }
    }

    /// The block as an expression without a value.
    pub fn effects(&mut self, block: Block) -> Expr {
        Expr::new(ExprKind::Block { block: Box::new(block), result: None }, self.types.void(), NOWHERE)
    }

    pub fn intrinsic(&mut self, intrinsic: Intrinsic, arguments: Vec<Expr>) -> Expr {
        Expr::new(ExprKind::Intrinsic(intrinsic, arguments), self.types.void(), NOWHERE)
    }

    /// Whether a scalar is not zero.
    pub fn truth(&mut self, scalar: Expr) -> Expr {
        scalar.converted(self.types.bool())
    }

    pub fn compare(&mut self, left: Expr, relation: Relation, right: i128) -> Expr {
        let (right, location) = (Expr::integer(right, left.ty, NOWHERE), left.location);
        Expr::new(ExprKind::IntegerCompare(relation, Box::new(left), Box::new(right)), self.types.bool(), location)
    }

    pub fn arithmetic(&self, left: Expr, operator: IntegerOperator, right: i128) -> Expr {
        let (ty, location) = (left.ty, left.location);
        let (left, right) = (Box::new(left), Box::new(Expr::integer(right, ty, NOWHERE)));
        Expr::new(ExprKind::IntegerOp { operator, left, right, overflow: Overflow::Wraps, checks: None }, ty, location)
    }

    /// `pointer + index`
    pub fn offset(&self, pointer: Expr, index: Expr) -> Expr {
        let (ty, location) = (pointer.ty, pointer.location);
        let kind = ExprKind::PointerOffset { pointer: Box::new(pointer), index: Box::new(index), backwards: false };
        Expr::new(kind, ty, location)
    }

    /// `*(ty *)pointer`, in memory that is also used under other types.
    pub fn view(&mut self, pointer: Expr, ty: TypeId) -> Place {
        let pointer = pointer.converted(self.types.pointer_to(ty));
        Place::new(PlaceKind::Deref { pointer, align: None, may_alias: true }, ty, NOWHERE)
    }

    /// A record with these fields.
    pub fn record(&mut self, name: &str, fields: &[(&str, TypeId)]) -> TypeId {
        let record = GrowingRecord::new(self.types, name);
        fields.iter().for_each(|(name, ty)| _ = record.add(self.types, name, *ty, 1));
        record.ty
    }
}

/// A struct that gets its fields one by one, while code already refers to it.
pub(crate) struct GrowingRecord {
    id: RecordId,
    pub ty: TypeId,
}

impl GrowingRecord {
    pub fn new(types: &mut TypeTable, name: &str) -> Self {
        let layout = Some(RecordLayout { size: 0, align: 1, fields: Vec::new() });
        let record = Record { kind: RecordKind::Struct, name: name.into(), tagless: false, layout, location: NOWHERE };
        let id = types.records.add(record);
        Self { id, ty: types.intern(Type::Record(id)) }
    }

    /// Returns the field's index.
    pub fn add(&self, types: &mut TypeTable, name: &str, ty: TypeId, least_align: u32) -> u32 {
        let size = |ty| types.size_of(ty).unwrap_or(0);
        let (bytes, align) = (size(ty), types.align_of(ty).max(least_align));
        let end = types.fields(self.ty).last().map_or(0, |last| last.offset + size(last.ty));
        let layout = types.records[self.id].layout.as_mut().expect("it was made with one");
        let offset = end.next_multiple_of(align.into());
        layout.fields.push(Field { name: name.into(), ty, offset, bits: None, base: false });
        layout.align = layout.align.max(align);
        layout.size = (offset + bytes).next_multiple_of(layout.align.into());
        layout.fields.len() as u32 - 1
    }
}

/// The C library's heap. Its functions are declared when they are first needed.
#[derive(Default)]
pub(crate) struct Heap {
    allocate: Option<SymbolId>,
    free: Option<SymbolId>,
}

impl Heap {
    pub const FUNCTIONS: [&str; 2] = ["aligned_alloc", "free"];

    /// A `void *` to a new block. The program ends if memory has run out.
    pub fn allocate(&mut self, editor: &mut Editor, align: Expr, bytes: Expr) -> Expr {
        let result = editor.void_pointer();
        let call = library_call(editor, &mut self.allocate, Self::FUNCTIONS[0], result, vec![align, bytes]);
        let mut block = Block::default();
        let memory = block.keep(editor.symbols, "memory", call);
        let succeeded = editor.truth(memory.clone());
        let failed = Expr::new(ExprKind::Not(Box::new(succeeded)), editor.types.bool(), NOWHERE);
        let stop = editor.intrinsic(Intrinsic::Trap, Vec::new()).into_stmt();
        block.statements.extend(only_if(Some(failed), vec![stop]));
        memory.after(block)
    }

    pub fn allocate_object(&mut self, editor: &mut Editor, ty: TypeId) -> Expr {
        let [align, bytes] = editor.align_and_size(ty);
        self.allocate(editor, align, bytes)
    }

    pub fn free(&mut self, editor: &mut Editor, block: Expr) -> Expr {
        let (void, block) = (editor.types.void(), block.converted(editor.void_pointer()));
        library_call(editor, &mut self.free, Self::FUNCTIONS[1], void, vec![block])
    }
}

impl Editor<'_> {
    pub fn align_and_size(&mut self, ty: TypeId) -> [Expr; 2] {
        [self.types.align_of(ty).into(), self.types.size_of(ty).unwrap_or(0)].map(|it| self.constant_size(it, NOWHERE))
    }
}

/// The unit may have declared the function with another type.
fn library_call(
    editor: &mut Editor,
    known: &mut Option<SymbolId>,
    name: &str,
    result: TypeId,
    arguments: Vec<Expr>,
) -> Expr {
    let ty = editor.function_type(result, arguments.iter().map(|argument| argument.ty).collect());
    let function = *known.get_or_insert_with(|| editor.library_function(name, ty));
    let callee = editor.function_address(function, NOWHERE).converted(editor.types.pointer_to(ty));
    editor.call(callee, arguments)
}

/// Replaces types throughout the unit. `change` gets each type, with its parts already replaced.
pub(crate) fn retype(unit: &mut Unit, mut change: impl FnMut(&mut Editor, Type) -> TypeId) {
    struct Retype(Vec<TypeId>);
    impl Rewriter for Retype {
        fn ty(&mut self, id: &mut TypeId) {
            *id = self.0[id.index()];
        }
    }
    let (mut editor, mut retype) = (Editor::split(unit).0, Retype(Vec::new()));
    // A type refers only to earlier ones, which have been mapped by then.
    for index in 0..editor.types.types.len() {
        let mut ty = editor.types[TypeId::from_index(index)].clone();
        ty.walk_mut(&mut retype);
        retype.0.push(change(&mut editor, ty));
    }
    unit.walk_mut(&mut retype);
}
