//! Writes a program as ASR.

use super::program::*;

const TYPES: &str = r#"[
  %void := void
  %long := (integer signed 64)
  %size := (integer unsigned 64)
  %p := (pointer %void)
  %pair := (record #pair)
  %environment := (record #environment)
  %to.p := (pointer %p)
  %to.pair := (pointer %pair)
  %to.long := (pointer %long)
  %unary := (function %p [%p])
  %binary := (function %p [%p %p])
  %to.unary := (pointer %unary)
  %to.binary := (pointer %binary)
  %closure := (closure %unary)]
records=[
  #pair := (record struct "pair" layout=(record_layout 16 8 [(field "first" %p 0) (field "second" %p 8)]))
  #environment := (record struct "environment" layout=(record_layout 8 8 [(field "captured" %p 0)]))]"#;

const INTERNAL: &str = "linking=(linking linkage=internal)";

#[derive(Default)]
struct Printer {
    symbols: Vec<String>,
    function: usize,
}

pub fn print(program: &Program) -> String {
    let mut printer = Printer::default();
    printer.declare("MPI_Send", "%unary", "(function)");
    printer.declare("exchange", "%unary", "(function)");
    let statics = printer.declare_variables(true, &format!("(static {INTERNAL})"));
    let data: String = statics.iter().map(|name| format!("(data_definition {name} zero)")).collect();
    let functions: String =
        program.iter().enumerate().map(|(number, function)| printer.function(number, function)).collect();
    let symbols = printer.symbols.join("\n");
    format!("asr 1 (unit (type_table {TYPES}) [{symbols}] data=[{data}] functions=[{functions}])")
}

fn deref(pointer: String, pointee: &str) -> String {
    format!("(deref (convert {pointer}):%to.{pointee}):%{pointee}")
}

fn assign(target: String, value: String, ty: &str) -> String {
    format!("(assign {target} {value}):%{ty}")
}

impl Printer {
    fn declare(&mut self, name: &str, ty: &str, kind: &str) -> String {
        self.symbols.push(format!("${name} := (symbol \"{name}\" {ty} {kind})"));
        format!("${name}")
    }

    fn declare_variables(&mut self, is_static: bool, kind: &str) -> Vec<String> {
        let ty = |variable: Variable| if variable.is_pair { "%pair" } else { "%p" };
        Variable::all(is_static)
            .map(|variable| self.declare(&variable.name(self.function), ty(variable), kind))
            .collect()
    }

    fn function(&mut self, number: usize, Function { is_exported, statements, result }: &Function) -> String {
        self.function = number;
        let kind = format!("(function {})", if *is_exported { "" } else { INTERNAL });
        let name = self.declare(&format!("f{number}"), "%binary", &kind);
        let locals = self.declare_variables(false, "(local)");
        let (parameters, locals) = (locals[..2].join(" "), locals[2..].join(" "));
        let code: String =
            statements.iter().map(|statement| format!("\n(evaluate {})", self.statement(*statement))).collect();
        let block = format!("(block symbols=[{locals}] [{code}\n(return value={})])", self.value(*result));
        format!("\n(function_definition {name} (body parameters=[{parameters}] {block}))")
    }

    fn pointer(&self, variable: Variable) -> String {
        self.value(Value::Load(Slot::Named(variable, 0)))
    }

    fn slot(&self, slot: Slot) -> String {
        match slot {
            Slot::Named(pair, field) if pair.is_pair => {
                format!("(member (variable ${}):%pair {field}):%p", pair.name(self.function))
            }
            Slot::Named(pointer, _) => format!("(variable ${}):%p", pointer.name(self.function)),
            Slot::Behind(pointer) => deref(self.pointer(pointer), "p"),
            Slot::Field(pointer, field) => format!("(member {} {field}):%p", deref(self.pointer(pointer), "pair")),
        }
    }

    fn value(&self, value: Value) -> String {
        let converted = match value {
            Value::Load(slot) => return format!("(load {}):%p", self.slot(slot)),
            Value::Address(slot) => format!("(address_of {}):%to.p", self.slot(slot)),
            Value::Next(pointer) => format!("(pointer_offset (convert {}):%to.p 1:%long):%to.p", self.pointer(pointer)),
            Value::ThroughInteger(slot) => format!("(convert {}):%long", self.value(Value::Load(slot))),
        };
        format!("(convert {converted}):%p")
    }

    fn copy(&self, to: Value, from: Value, ty: &str) -> String {
        assign(deref(self.value(to), ty), format!("(load {}):%{ty}", deref(self.value(from), ty)), ty)
    }

    fn statement(&mut self, statement: Statement) -> String {
        let call =
            |function: &str, argument: String| format!("(call (function ${function}):%to.unary [{argument}]):%p");
        match statement {
            Statement::Assign(slot, value) => assign(self.slot(slot), self.value(value), "p"),
            Statement::CopyPair(to, from) => self.copy(to, from, "pair"),
            Statement::CopyAsInteger(to, from) => self.copy(to, from, "long"),
            Statement::CopyBytes(to, from) => {
                format!("(intrinsic copy_memory [{} {} 8:%size]):%void", self.value(to), self.value(from))
            }
            Statement::Call { result, function, arguments, is_indirect } => {
                let callee = format!("(function $f{function}):%to.binary");
                let callee = if is_indirect { format!("(sequence 0:%long {callee}):%to.binary") } else { callee };
                let arguments = arguments.map(|argument| self.value(argument)).join(" ");
                assign(self.slot(result), format!("(call {callee} [{arguments}]):%p"), "p")
            }
            Statement::Lambda { capture, argument } => {
                format!("(call {} [{}]):%p", self.lambda(capture), self.value(argument))
            }
            Statement::Send(value) => call("MPI_Send", self.value(value)),
            Statement::Exchange(slot, value) => assign(self.slot(slot), call("exchange", self.value(value)), "p"),
        }
    }

    fn lambda(&mut self, capture: Value) -> String {
        let number = self.symbols.len();
        let environment = self.declare(&format!("environment{number}"), "%environment", "(local)");
        let parameter = self.declare(&format!("parameter{number}"), "%p", "(local)");
        let captured = format!("(load (member (variable {environment}):%environment 0):%p):%p");
        let store = assign(deref(format!("(load (variable {parameter}):%p):%p"), "p"), captured, "p");
        let body = format!("(body parameters=[{parameter}] (block [(evaluate {store})]))");
        format!("(lambda [{}] {environment} {body}):%closure", self.value(capture))
    }
}
