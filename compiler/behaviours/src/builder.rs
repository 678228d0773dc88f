//! Short ways to write the code that a pass inserts.

use rustc_hash::FxHashMap;
use typeart_asr::*;
use typeart_rt_abi::entries::{Effect, Entry, Parameter};

/// The unit's tables, to which it adds what the new code needs. That code stands at `location`.
pub struct Builder<'u> {
    pub types: &'u mut TypeTable,
    pub symbols: &'u mut Table<SymbolId, Symbol>,
    pub settings: &'u Settings,
    pub files: &'u Interner<FileId, SourceFile>,
    pub location: Location,
    data: &'u mut Vec<DataDefinition>,
    functions: FxHashMap<String, SymbolId>,
    texts: FxHashMap<String, SymbolId>,
}

impl<'u> Builder<'u> {
    /// Also gives the unit's functions, which can then be changed beside the tables.
    pub fn split(unit: &'u mut Unit) -> (Self, &'u mut [FunctionDefinition]) {
        let Unit { settings, files, types, symbols, data, functions, .. } = unit;
        // Interned now, so that the methods that only build expressions can be nested.
        let _ = (types.void(), types.bool(), types.signed(64), types.unsigned(64));
        let (location, texts) = (Location::default(), FxHashMap::default());
        (Self { types, symbols, settings, files, location, data, functions: FxHashMap::default(), texts }, functions)
    }

    fn known(&self, ty: &Type) -> TypeId {
        self.types.types.find(ty).expect("`split` has interned it")
    }

    /// The signed integer of 64 bits.
    pub fn long_type(&self) -> TypeId {
        self.known(&Type::Integer(IntegerType::plain(Signedness::Signed, 64)))
    }

    /// The unsigned integer of 64 bits.
    pub fn size_type(&self) -> TypeId {
        self.known(&Type::Integer(IntegerType::plain(Signedness::Unsigned, 64)))
    }

    pub fn expr(&self, kind: ExprKind, ty: TypeId) -> Expr {
        Expr::new(kind, ty, self.location)
    }

    pub fn long(&self, value: i64) -> Expr {
        Expr::integer(value.into(), self.long_type(), self.location)
    }

    pub fn variable(&self, variable: SymbolId) -> Place {
        Place::variable(self.symbols, variable, self.location)
    }

    /// `None` unless `record` has a field of this name.
    pub fn member(&self, record: Place, name: &str) -> Option<Place> {
        let (index, field) = (0..).zip(self.types.fields(record.ty)).find(|(_, field)| field.name == name)?;
        Some(Place::new(PlaceKind::Member(Box::new(record), index), field.ty, self.location))
    }

    /// `None` unless `array` is an array.
    pub fn element(&self, array: Place, index: Expr) -> Option<Place> {
        let Type::Array { element, .. } = self.types[array.ty] else { return None };
        Some(Place::new(PlaceKind::Element(Box::new(array), index), element, self.location))
    }

    pub fn load(&self, place: &Place) -> Expr {
        Place { location: self.location, ..place.clone() }.load(self.types)
    }

    /// `target = value;`, converted as in C.
    pub fn store(&self, target: &Place, value: Expr) -> Stmt {
        let value = value.converted(self.types.value_type(target.ty));
        Place { location: self.location, ..target.clone() }.assign(value).into_stmt()
    }

    /// Arithmetic that wraps, in the type of `left`.
    pub fn integer(&self, left: Expr, operator: IntegerOperator, right: Expr) -> Expr {
        let ty = left.ty;
        let (left, right) = (Box::new(left), Box::new(right.converted(ty)));
        self.expr(ExprKind::IntegerOp { operator, left, right, overflow: Overflow::Wraps, checks: None }, ty)
    }

    /// Compares integers in the type of `left`.
    pub fn compare(&self, left: Expr, relation: Relation, right: Expr) -> Expr {
        let right = Box::new(right.converted(left.ty));
        self.expr(ExprKind::IntegerCompare(relation, Box::new(left), right), self.known(&Type::Bool))
    }

    /// `first || second`
    pub fn either(&self, first: Expr, second: Expr) -> Expr {
        self.expr(ExprKind::Or(Box::new(first), Box::new(second)), self.known(&Type::Bool))
    }

    /// `condition ? then : otherwise`, in the type of `then`.
    pub fn choose(&self, condition: Expr, then: Expr, otherwise: Expr) -> Expr {
        let ty = then.ty;
        let [condition, then, otherwise] = [condition, then, otherwise.converted(ty)].map(Box::new);
        self.expr(ExprKind::Conditional { condition, then, otherwise }, ty)
    }

    /// `pointer + index`
    pub fn offset(&self, pointer: Expr, index: Expr) -> Expr {
        let ty = pointer.ty;
        self.expr(ExprKind::PointerOffset { pointer: Box::new(pointer), index: Box::new(index), backwards: false }, ty)
    }

    /// `if (condition) { statements }`
    pub fn only_if(&self, condition: Expr, statements: Vec<Stmt>) -> Stmt {
        Stmt { kind: StmtKind::If { condition, then: Block::of(statements), otherwise: None }, location: self.location }
    }

    /// The same address as a `void *`.
    pub fn untyped(&mut self, pointer: Expr) -> Expr {
        pointer.converted(self.types.pointer_to(self.known(&Type::Void)))
    }

    /// The address of a C string.
    pub fn text(&mut self, text: &str) -> Expr {
        let known = self.texts.get(text).copied();
        let string = known.unwrap_or_else(|| self.add_bytes([text.as_bytes(), &[0]].concat(), true, None));
        self.texts.insert(text.to_owned(), string);
        self.start_of(string)
    }

    /// A new static array with these bytes. It is not tracked.
    pub fn add_bytes(&mut self, bytes: Vec<u8>, constant: bool, align: Option<u32>) -> SymbolId {
        let character = IntegerType { signedness: Signedness::Signed, bits: 8, flavour: IntegerFlavour::Character };
        let element = self.types.intern(Type::Integer(character));
        let ty = self.types.intern(Type::Array { element, length: Some(bytes.len() as u64) });
        let linking = Linking { linkage: Linkage::Private, resolves_locally: true, ..Linking::default() };
        let kind =
            SymbolKind::Static(Static { origin: Origin::Temporary, constant, thread_local: None, align, linking });
        let symbol = self.symbols.add(Symbol { name: "typeart_data".into(), ty, kind, location: self.location });
        self.data.push(DataDefinition { symbol, trailing_bytes: 0, value: Initialiser::Bytes(Bytes(bytes)) });
        symbol
    }

    /// The address of an array's first element.
    pub fn start_of(&mut self, array: SymbolId) -> Expr {
        let array = self.variable(array);
        let element = if let Type::Array { element, .. } = self.types[array.ty] { element } else { array.ty };
        let ty = self.types.pointer_to(element);
        self.expr(ExprKind::Decay(Box::new(array)), ty)
    }

    /// Calls a C function that returns nothing. Its parameters must be pointers, reals, or integers of 32 or 64 bits.
    pub fn call(&mut self, name: &str, arguments: Vec<Expr>) -> Stmt {
        self.call_with(name, &[], self.known(&Type::Void), arguments).into_stmt()
    }

    /// Like [`Self::call`], for any result. The `traits` count if the unit does not know the function yet.
    pub fn call_with(&mut self, name: &str, traits: &[FunctionTrait], result: TypeId, arguments: Vec<Expr>) -> Expr {
        let parameters = arguments.iter().map(|argument| argument.ty).collect();
        let ty = self.types.intern(Type::Function(FunctionType { result, parameters, variadic: false }));
        let function = self.function(name, traits, ty);
        let (declared, wanted) = (self.types.pointer_to(self.symbols[function].ty), self.types.pointer_to(ty));
        let callee = Box::new(self.expr(ExprKind::Function(function), declared).converted(wanted));
        let keeps_line = !traits.contains(&FunctionTrait::Pure);
        self.expr(ExprKind::Call(Call { callee, arguments, abi: None, keeps_line }), result)
    }

    fn function(&mut self, name: &str, traits: &[FunctionTrait], ty: TypeId) -> SymbolId {
        if let Some(&known) = self.functions.get(name) {
            return known;
        }
        let is_it = |symbol: &Symbol| matches!(symbol.kind, SymbolKind::Function(_)) && symbol.link_name() == name;
        let declared = self.symbols.iter().find(|(_, symbol)| is_it(symbol)).map(|(id, _)| id);
        let function = declared.unwrap_or_else(|| {
            let kind = SymbolKind::Function(Function { traits: traits.to_vec(), ..Function::default() });
            self.symbols.add(Symbol { name: name.into(), ty, kind, location: Location::default() })
        });
        self.functions.insert(name.into(), function);
        function
    }

    /// Reports `index-out-of-bounds` unless `0 <= index < length`, and then stops the program unless it may `go_on`.
    /// Both operands are evaluated more than once. `array` is its name in the finding.
    pub fn check_index(&mut self, index: &Expr, length: &Expr, array: &str, go_on: bool) -> Stmt {
        let outside = self.compare(index.clone().converted(self.size_type()), Relation::GreaterOrEqual, length.clone());
        let report = self.report_index(index, length, array, go_on);
        self.only_if(outside, vec![report])
    }

    /// The report of [`Self::check_index`] without its test.
    pub fn report_index(&mut self, index: &Expr, length: &Expr, array: &str, go_on: bool) -> Stmt {
        let [index, length] = [index, length].map(|number| number.clone().converted(self.long_type()));
        let arguments = vec![index, length, self.text(array)];
        self.call_runtime(if go_on { Entry::ArrayFaultRecover } else { Entry::ArrayFault }, arguments).into_stmt()
    }

    /// Calls the runtime. Numbers must have 64 bits. An entry that takes a site is for a `Track` statement instead.
    pub fn call_runtime(&mut self, entry: Entry, arguments: Vec<Expr>) -> Expr {
        use FunctionTrait::{Cold, Leaf, NoReturn, NoUnwind, Pure};
        let fits = |(argument, parameter): (&Expr, &Parameter)| match parameter {
            Parameter::Address => self.types.pointee(argument.ty).is_some(),
            Parameter::Number => self.types.integer(argument.ty).is_some_and(|integer| integer.bits == 64),
            Parameter::Site => false,
        };
        let parameters = entry.parameters();
        assert!(arguments.len() == parameters.len() && arguments.iter().zip(parameters).all(fits), "{entry:?} misused");
        let traits = match entry.effect() {
            Effect::Answers => [Pure, Cold, Leaf].as_slice(),
            Effect::Notes | Effect::Reads | Effect::Checks => &[Leaf, NoUnwind],
            Effect::Reports => &[Cold, Leaf, NoUnwind],
            Effect::Stops => &[Cold, Leaf, NoUnwind, NoReturn],
            Effect::Unknown => &[NoUnwind],
        };
        let result = if entry.effect() == Effect::Answers { self.types.unsigned(128) } else { self.types.void() };
        self.call_with(entry.symbol(), traits, result, arguments)
    }
}
