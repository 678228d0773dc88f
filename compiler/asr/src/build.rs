//! Short ways to make common nodes and to look into them, for front ends and passes.

use crate::*;

impl Expr {
    pub fn new(kind: ExprKind, ty: TypeId, location: Location) -> Self {
        Self { kind, ty, value: None, lifted: None, location }
    }

    pub fn literal(value: Constant, ty: TypeId, location: Location) -> Self {
        Self { kind: ExprKind::Literal, ty, value: Some(value), lifted: None, location }
    }

    pub fn integer(value: i128, ty: TypeId, location: Location) -> Self {
        Self::literal(Constant::Integer(value), ty, location)
    }

    /// An implicit conversion, unless the type is already the one wanted.
    pub fn converted(self, ty: TypeId) -> Self {
        if self.ty == ty {
            return self;
        }
        let location = self.location;
        Self::new(ExprKind::Convert(Convert { operand: Box::new(self), explicit: false, checks: None }), ty, location)
    }

    /// `({ block; self; })`
    pub fn after(self, block: Block) -> Self {
        let (ty, location) = (self.ty, self.location);
        Self::new(ExprKind::Block { block: Box::new(block), result: Some(Box::new(self)) }, ty, location)
    }

    /// Replaces this expression by one that is made from it.
    pub fn replace_with(&mut self, make: impl FnOnce(Self) -> Self) {
        let hole = Self::new(ExprKind::Literal, self.ty, self.location);
        *self = make(std::mem::replace(self, hole));
    }

    pub fn integer_value(&self) -> Option<i128> {
        if let Some(Constant::Integer(value)) = self.value { Some(value) } else { None }
    }

    pub fn into_stmt(self) -> Stmt {
        Stmt { location: self.location, kind: StmtKind::Evaluate(self) }
    }
}

impl Call {
    /// The function that is called by name, even if under another pointer type.
    pub fn direct_callee(&self) -> Option<SymbolId> {
        let mut callee = &self.callee;
        loop {
            match &callee.kind {
                ExprKind::Function(symbol) => return Some(*symbol),
                ExprKind::Convert(convert) => callee = &convert.operand,
                _ => return None,
            }
        }
    }
}

impl Place {
    pub fn new(kind: PlaceKind, ty: TypeId, location: Location) -> Self {
        Self { kind, ty, volatile: false, location }
    }

    pub fn variable(symbols: &Table<SymbolId, Symbol>, variable: SymbolId, location: Location) -> Self {
        Self::new(PlaceKind::Variable(variable), symbols[variable].ty, location)
    }

    /// `*pointer`, where that has the type `pointee`.
    pub fn deref(pointer: Expr, pointee: TypeId) -> Self {
        let location = pointer.location;
        Self::new(PlaceKind::Deref { pointer, align: None, may_alias: false }, pointee, location)
    }

    pub fn load(self, types: &TypeTable) -> Expr {
        let (ty, location) = (types.value_type(self.ty), self.location);
        Expr::new(ExprKind::Load(Box::new(self)), ty, location)
    }

    pub fn address(self, types: &mut TypeTable) -> Expr {
        let (ty, location) = (types.pointer_to(self.ty), self.location);
        Expr::new(ExprKind::AddressOf(Box::new(self)), ty, location)
    }

    pub fn assign(self, value: Expr) -> Expr {
        let (ty, location) = (value.ty, self.location);
        Expr::new(ExprKind::Assign { target: Box::new(self), value: Box::new(value) }, ty, location)
    }

    /// The bit-field that this place is, if it is one.
    pub fn bit_field(&self, types: &TypeTable) -> Option<BitField> {
        let PlaceKind::Member(record, index) = &self.kind else { return None };
        types.fields(record.ty).get(*index as usize)?.bits
    }
}

impl Location {
    pub const NOWHERE: Self = Self { file: FileId::FIRST, line: 0, column: 0 };
}

impl Block {
    pub fn of(statements: Vec<Stmt>) -> Self {
        Self { statements, ..Self::default() }
    }

    /// Appends the declaration of a temporary that holds `value`, and returns a load of it, which may be cloned.
    pub fn keep(&mut self, symbols: &mut Table<SymbolId, Symbol>, name: &str, value: Expr) -> Expr {
        let (ty, location) = (value.ty, value.location);
        let variable = symbols.add(Symbol::temporary(name, ty, location));
        self.symbols.push(variable);
        let kind = StmtKind::Declare { variable, length: None, value: Some(Initialiser::Value(value)) };
        self.statements.push(Stmt { kind, location });
        Expr::new(ExprKind::Load(Box::new(Place::variable(symbols, variable, location))), ty, location)
    }
}

impl Symbol {
    pub fn temporary(name: &str, ty: TypeId, location: Location) -> Self {
        let kind = SymbolKind::Local(Local { origin: Origin::Temporary, ..Local::default() });
        Self { name: name.to_owned(), ty, kind, location }
    }

    pub fn linking(&self) -> Option<&Linking> {
        match &self.kind {
            SymbolKind::Static(Static { linking, .. }) | SymbolKind::Function(Function { linking, .. }) => {
                Some(linking)
            }
            SymbolKind::Local(_) | SymbolKind::Label => None,
        }
    }

    /// The name that the linker sees.
    pub fn link_name(&self) -> &str {
        self.linking().and_then(|linking| linking.link_name.as_deref()).unwrap_or(&self.name)
    }
}

impl Linking {
    pub fn internal(link_name: Option<String>) -> Self {
        Self { linkage: Linkage::Internal, resolves_locally: true, link_name, ..Self::default() }
    }
}

impl Linkage {
    /// Whether other units can name the symbol.
    pub fn is_exported(self) -> bool {
        !matches!(self, Self::Internal | Self::Private)
    }
}

impl Constant {
    pub fn real(value: f64) -> Self {
        Self::Real(value.to_bits())
    }
}

impl Unit {
    /// `file:line:column`, for messages.
    pub fn describe(&self, location: Location) -> String {
        let file = self.files.get(location.file).map_or("<unknown>", |file| &file.path);
        if location.line == 0 { file.to_owned() } else { format!("{file}:{}:{}", location.line, location.column) }
    }
}
