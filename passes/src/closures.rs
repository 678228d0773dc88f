//! The pass `closures`: turns each lambda into a plain function, and each closure into a pointer to a heap block that
//! holds that function's address and the captures.
//!
//! ```text
//! add = lambda [n] (int x) { return env.n + x; };   =>   add = lambda.new(n);
//! add(2);                                                closure.call(add, 2);
//!
//! struct closure { void *code; struct env captures; };
//! int lambda(void *self, int x) { struct env env = ((struct closure *)self)->captures; return env.n + x; }
//! void *lambda.new(int n) { ...allocates { lambda, { n } }... }
//! int closure.call(void *self, int x) { return (*(int (**)(void *, int))self)(self, x); }
//! ```
//!
//! A closure may outlive any scope and ASR has no owners, so the blocks are never freed.

use rustc_hash::FxHashMap;
use typeart_asr::*;

use crate::Error;
use crate::edit::Editor;
use crate::manager::Context;

const POINTER_BYTES: u64 = 8;

pub(crate) fn run(unit: &mut Unit, _: &mut Context) -> Result<(), Error> {
    // A lifted unit is spliced back into code that has plain functions already.
    if unit.settings.lifted || !unit.types.types.iter().any(|(_, ty)| matches!(ty, Type::Closure(_))) {
        return Ok(());
    }
    let (editor, functions) = Editor::split(unit);
    let mut pass = ConvertClosures { editor, made: Vec::new(), callers: FxHashMap::default(), allocator: None };
    functions.iter_mut().for_each(|function| pass.body(&mut function.body));
    let made = pass.made;
    unit.functions.extend(made);
    let mut retype = Retype::without_closures(&mut unit.types);
    unit.walk_mut(&mut retype);
    Ok(())
}

/// Treats closures as the `void *` that [`Retype`] then makes them.
struct ConvertClosures<'a> {
    editor: Editor<'a>,
    made: Vec<FunctionDefinition>,
    /// The function that calls closures of each type.
    callers: FxHashMap<TypeId, SymbolId>,
    allocator: Option<SymbolId>,
}

impl Rewriter for ConvertClosures<'_> {
    fn expr(&mut self, expr: &mut Expr) {
        expr.walk_mut(self);
        let location = expr.location;
        let (function, arguments) = match &mut expr.kind {
            ExprKind::Lambda(lambda) => (self.hoist(lambda, expr.ty, location), std::mem::take(&mut lambda.captures)),
            ExprKind::Call(Call { callee, arguments, .. })
                if matches!(self.editor.types[callee.ty], Type::Closure(_)) =>
            {
                let closure = std::mem::replace(&mut **callee, Expr::new(ExprKind::Literal, expr.ty, location));
                (self.caller(closure.ty, location), std::iter::once(closure).chain(arguments.drain(..)).collect())
            }
            _ => return,
        };
        *expr = call(self.editor.function_address(function, location), arguments, expr.ty);
    }
}

impl ConvertClosures<'_> {
    /// Moves the body into a function, and returns the function that makes closures of it from the captures.
    fn hoist(&mut self, lambda: &mut Lambda, closure: TypeId, location: Location) -> SymbolId {
        let environment = self.editor.symbols[lambda.environment].ty;
        let block_type = self.block_type(closure, environment);
        let this = self.editor.symbols.add(Symbol::temporary("self", closure, location));
        let block = self.load(this).converted(self.editor.types.pointer_to(block_type));
        let captures =
            Place::new(PlaceKind::Member(Box::new(Place::deref(block, block_type)), 1), environment, location);

        let Body { mut parameters, labels, block: code } = std::mem::take(&mut lambda.body);
        parameters.insert(0, this);
        let mut block = Block::default();
        declare(&mut block, lambda.environment, captures.load(self.editor.types));
        if let Some(itself) = lambda.itself {
            declare(&mut block, itself, self.load(this));
        }
        block.statements.push(Stmt { kind: StmtKind::Block(code), location });
        let code_type = self.code_type(closure);
        let code = self.define("lambda", code_type, Body { parameters, labels, block }, location);
        self.constructor(code, closure, block_type, location)
    }

    fn constructor(&mut self, code: SymbolId, closure: TypeId, block_type: TypeId, location: Location) -> SymbolId {
        let environment = self.editor.types.fields(block_type)[1].ty;
        let capture_types: Vec<_> = self.editor.types.fields(environment).iter().map(|field| field.ty).collect();
        let parameters = self.parameters(&capture_types, location);
        let mut block = Block::default();
        let memory = self.allocate(&mut block, block_type, location);
        let member = |whole, index, ty| Place::new(PlaceKind::Member(Box::new(whole), index), ty, location);
        let whole = Place::deref(memory.clone(), block_type);

        let code = self.editor.function_address(code, location);
        block.statements.push(member(whole.clone(), 0, code.ty).assign(code).into_stmt());
        for (index, parameter) in (0..).zip(&parameters) {
            let value = self.load(*parameter);
            block
                .statements
                .push(member(member(whole.clone(), 1, environment), index, value.ty).assign(value).into_stmt());
        }
        block.statements.push(Stmt { kind: StmtKind::Return { value: Some(memory.converted(closure)) }, location });
        let ty = FunctionType { result: closure, parameters: capture_types, variadic: false };
        let ty = self.editor.types.intern(Type::Function(ty));
        self.define("lambda.new", ty, Body { parameters, labels: Vec::new(), block }, location)
    }

    /// Appends the allocation of one `ty`, which ends the program if memory has run out, and returns its address.
    fn allocate(&mut self, block: &mut Block, ty: TypeId, location: Location) -> Expr {
        let types = &mut *self.editor.types;
        let (size_type, void, pointer, truth) = (types.unsigned(64), types.void(), types.pointer_to(ty), types.bool());
        let signature =
            FunctionType { result: types.pointer_to(void), parameters: vec![size_type; 2], variadic: false };
        let (result, signature) = (signature.result, types.intern(Type::Function(signature)));
        let callee_type = types.pointer_to(signature);
        let arguments = [types.align_of(ty).into(), types.size_of(ty).unwrap_or(u64::MAX)];
        let arguments = arguments.map(|bytes| Expr::integer(bytes.into(), size_type, location)).into();

        let allocator = *self.allocator.get_or_insert_with(|| self.editor.library_function("aligned_alloc", signature));
        let callee = self.editor.function_address(allocator, location).converted(callee_type);
        let memory = block.keep(self.editor.symbols, "block", call(callee, arguments, result).converted(pointer));
        let condition = Expr::new(ExprKind::Not(Box::new(memory.clone().converted(truth))), truth, location);
        let stop = Expr::new(ExprKind::Intrinsic(Intrinsic::Trap, Vec::new()), void, location).into_stmt();
        block.statements.extend(crate::edit::only_if(Some(condition), vec![stop]));
        memory
    }

    fn caller(&mut self, closure: TypeId, location: Location) -> SymbolId {
        if let Some(caller) = self.callers.get(&closure) {
            return *caller;
        }
        let ty = self.code_type(closure);
        let FunctionType { result, parameters, variadic: _ } = self.signature(closure);
        let parameters = self.parameters(&[&[closure], &parameters[..]].concat(), location);
        let (this, code_pointer) = (self.load(parameters[0]), self.editor.types.pointer_to(ty));
        let code = self.editor.read(this, code_pointer);
        let value = call(code, parameters.iter().map(|parameter| self.load(*parameter)).collect(), result);
        let statement = match self.editor.types[result] {
            Type::Void => value.into_stmt(),
            _ => Stmt { kind: StmtKind::Return { value: Some(value) }, location },
        };
        let body = Body { parameters, labels: Vec::new(), block: Block::of(vec![statement]) };
        let caller = self.define("closure.call", ty, body, location);
        self.callers.insert(closure, caller);
        caller
    }

    fn signature(&self, closure: TypeId) -> FunctionType {
        self.editor.types.signature(closure).expect("a verified closure has a function type").clone()
    }

    /// The closure's signature, with the closure itself as the first parameter.
    fn code_type(&mut self, closure: TypeId) -> TypeId {
        let mut signature = self.signature(closure);
        signature.parameters.insert(0, closure);
        self.editor.types.intern(Type::Function(signature))
    }

    fn block_type(&mut self, closure: TypeId, environment: TypeId) -> TypeId {
        let code = self.code_type(closure);
        let types = &mut *self.editor.types;
        let align = u64::from(types.align_of(environment)).max(POINTER_BYTES);
        let size = types.size_of(environment).unwrap_or(0).next_multiple_of(align) + align;
        let field = |name: &str, ty, offset| Field { name: name.into(), ty, offset, bits: None, base: false };
        let fields = vec![field("code", types.pointer_to(code), 0), field("captures", environment, align)];
        let layout = Some(RecordLayout { size, align: align as u32, fields });
        let (kind, location) = (RecordKind::Struct, Location::default());
        types.add_record(Record { kind, name: "closure".into(), tagless: false, layout, location })
    }

    fn parameters(&mut self, types: &[TypeId], location: Location) -> Vec<SymbolId> {
        types.iter().map(|ty| self.editor.symbols.add(Symbol::temporary("value", *ty, location))).collect()
    }

    fn load(&self, local: SymbolId) -> Expr {
        Place::variable(self.editor.symbols, local, self.editor.symbols[local].location).load(self.editor.types)
    }

    fn define(&mut self, name: &str, ty: TypeId, body: Body, location: Location) -> SymbolId {
        let linking = Linking { linkage: Linkage::Internal, resolves_locally: true, ..Linking::default() };
        let kind = SymbolKind::Function(Function { linking, ..Function::default() });
        let symbol = self.editor.symbols.add(Symbol { name: name.into(), ty, kind, location });
        self.made.push(FunctionDefinition { symbol, body });
        symbol
    }
}

fn call(callee: Expr, arguments: Vec<Expr>, result: TypeId) -> Expr {
    let location = callee.location;
    Expr::new(
        ExprKind::Call(Call { callee: Box::new(callee), arguments, abi: None, keeps_line: false }),
        result,
        location,
    )
}

fn declare(block: &mut Block, variable: SymbolId, value: Expr) {
    let location = value.location;
    block.symbols.push(variable);
    let kind = StmtKind::Declare { variable, length: None, value: Some(Initialiser::Value(value)) };
    block.statements.push(Stmt { kind, location });
}

/// For each type, the same with `void *` in place of every closure.
struct Retype(Vec<TypeId>);

impl Retype {
    fn without_closures(types: &mut TypeTable) -> Self {
        let void = types.void();
        let pointer = types.pointer_to(void);
        let mut retype = Self(Vec::new());
        // A type refers only to earlier ones, which have been mapped by then.
        for index in 0..types.types.len() {
            let mut ty = types[TypeId::from_index(index)].clone();
            ty.walk_mut(&mut retype);
            retype.0.push(if matches!(ty, Type::Closure(_)) { pointer } else { types.intern(ty) });
        }
        retype
    }
}

impl Rewriter for Retype {
    fn ty(&mut self, id: &mut TypeId) {
        *id = self.0[id.index()];
    }
}
