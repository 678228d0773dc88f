//! Each rule of the nodes that the passes insert or remove is broken once.

use typeart_asr::verify;

const TABLES: &str = r#"
(type_table [
  %void := void
  %bool := bool
  %int := (integer signed 32)
  %size := (integer unsigned 64)
  %double := (real double)
  %lanes := (vector %int 4)
  %open := (array %int)
  %pointer := (pointer %void)
  %captures := (record #captures)
  %procedure := (function %void [])
  %closure := (closure %procedure)]
records=[#captures := (record struct "captures" layout=(record_layout 4 4 [(field "n" %int 0)]))]) [
  $f := (symbol "f" %procedure (function))
  $defined := (symbol "defined" %int (static))
  $declared := (symbol "declared" %int (static))
  $flag := (symbol "flag" %bool (local))
  $n := (symbol "n" %int (local))
  $row := (symbol "row" %open (local))
  $environment := (symbol "environment" %captures (local))
  $itself := (symbol "itself" %closure (local))
  $other := (symbol "other" %int (local))]
data=[(data_definition $defined zero)]"#;

/// The verifier's complaint about a unit with this statement and these tracked statics.
fn complaint(statement: &str, statics: &str) -> Option<String> {
    let block = format!("(block symbols=[$flag $n $row] [{statement} (declare $row length=1:%size)])");
    let unit = format!(
        "asr 1 (unit {TABLES} functions=[(function_definition $f (body {block}))] tracked_statics=[{statics}])"
    );
    verify(&crate::parse(&unit)).err().map(|error| error.message)
}

#[track_caller]
fn assert_complaint(found: Option<String>, expected: Option<&str>) {
    assert_eq!(found.is_some(), expected.is_some(), "{found:?}, not {expected:?}");
    assert!(
        found.iter().zip(expected).all(|(found, expected)| found.contains(expected)),
        "{found:?}, not {expected:?}"
    );
}

#[test]
fn tracking_statements() {
    for (track, expected) in [
        ("(heap 0:%pointer 8:%size element=%int)", None),
        ("(heap 0:%size 8:%size)", Some("a tracked address")),
        ("(heap 0:%pointer 8:%int)", Some("a tracked size")),
        ("(heap 0:%pointer 8:%size element=%void)", Some("a tracked element")),
        ("(reallocated 0:%int 0:%pointer 8:%size)", Some("a tracked address")),
        ("(hold 0:%pointer %open)", Some("a tracked element")),
        ("(stack $n %int 4:%size)", None),
        ("(stack $defined %int 4:%size)", Some("is not a local")),
        ("(stack $other %int 4:%size)", Some("outside its scope")),
        ("(stack $n %int 8:%size)", Some("another size than its own")),
        ("(stack $n %double 4:%size)", Some("a tracked element")),
        ("(stack $row %int 4:%size)", Some("before it has a length")),
    ] {
        assert_complaint(complaint(&format!("(track {track})"), ""), expected);
    }
}

#[test]
fn tracked_statics() {
    for (variables, expected) in [
        (&["defined"][..], None),
        (&["defined", "defined"], Some("tracked twice")),
        (&["declared"], Some("not a static that the unit defines")),
        (&["n"], Some("not a static that the unit defines")),
    ] {
        let statics: String = variables.iter().map(|name| format!("(tracked_static ${name})")).collect();
        assert_complaint(complaint("", &statics), expected);
    }
}

#[test]
fn flags_and_traps() {
    let binary = |operator: &str, ty: &str, checks: &str| {
        let operand = if ty == "lanes" { "(convert 1:%int):%lanes".to_owned() } else { format!("1:%{ty}") };
        format!("(integer_op {operator} {operand} {operand} checks=(checks {checks})):%{ty}")
    };
    let convert = |operand: &str, ty: &str, checks: &str| format!("(convert {operand} checks=(checks {checks})):%{ty}");
    for (expr, expected) in [
        (binary("add", "int", "yields=[(flag_output zero $flag)] traps=[(flag signed_overflow)]"), None),
        (binary("add", "lanes", "traps=[(flag signed_overflow)]"), Some("an operation with flags")),
        (binary("add", "int", "yields=[(flag_output zero $n)]"), Some("what takes a flag")),
        (binary("add", "int", "traps=[zero_divisor]"), Some("cannot trap on ZeroDivisor")),
        (binary("divide", "int", "traps=[shift_amount]"), Some("cannot trap on ShiftAmount")),
        (binary("shift_left", "int", "traps=[shift_amount shifted_value]"), None),
        (binary("shift_left", "size", "traps=[shifted_value]"), Some("cannot trap on ShiftedValue")),
        (binary("add", "int", "traps=[truncation]"), Some("cannot trap on Truncation")),
        (convert("1:%size", "int", "traps=[truncation]"), None),
        (convert("1:%int", "size", "traps=[truncation]"), Some("cannot trap on Truncation")),
        (convert("1.5:%double", "int", "traps=[out_of_range]"), None),
        (convert("1:%size", "int", "traps=[out_of_range]"), Some("cannot trap on OutOfRange")),
        (convert("1:%size", "int", "yields=[(flag_output zero $flag)]"), Some("yields no flags")),
        (convert("1:%size", "double", "traps=[truncation]"), Some("a conversion that traps")),
    ] {
        assert_complaint(complaint(&format!("(evaluate {expr})"), ""), expected);
    }
}

#[test]
fn lambdas() {
    for (head, statement, ty, expected) in [
        ("[1:%int] $environment itself=$itself", "", "closure", None),
        ("[1:%int] $environment", "", "pointer", Some("a closure's type")),
        ("[] $environment", "", "closure", Some("one field for each capture")),
        ("[] $other", "", "closure", Some("one field for each capture")),
        ("[1:%size] $environment", "", "closure", Some("a capture has the type")),
        ("[1:%int] $environment itself=$other", "", "closure", Some("name for itself")),
        ("[1:%int] $environment", "(evaluate (load (variable $n):%int):%int)", "closure", Some("outside its scope")),
        ("[1:%int] $environment", "(return value=1:%int)", "closure", Some("the returned value")),
    ] {
        let lambda = format!("(evaluate (lambda {head} (body (block [{statement}]))):%{ty})");
        assert_complaint(complaint(&lambda, ""), expected);
    }
}
