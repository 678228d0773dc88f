//! Breaks each invariant of `verify` once. The rules of flags, lambdas and tracking are tested beside their passes.

use typeart_asr::*;

const TEMPLATE: &str = include_str!("template.asr");
const HOLES: [&str; 8] = ["types", "records", "abis", "symbols", "data", "labels", "body", "functions"];

fn filled(fillings: &[(&str, &str)]) -> Unit {
    let mut text = TEMPLATE.to_owned();
    for &(hole, filling) in fillings {
        let (hole, filling) =
            if hole == "expr" { ("body", format!("(evaluate {filling})")) } else { (hole, filling.into()) };
        assert!(HOLES.contains(&hole), "{hole} is no hole");
        let filling =
            filling.replace('X', "(load (variable $x):%i32):%i32").replace('P', "(load (variable $p):%ptr):%ptr");
        text = text.replace(&format!("<{hole}>"), &filling);
    }
    let text = HOLES.iter().fold(text, |text, hole| text.replace(&format!("<{hole}>"), ""));
    text::parse(&text).unwrap_or_else(|error| panic!("{fillings:?}: {error}"))
}

fn message(unit: &Unit) -> String {
    verify(unit).err().map(|error| error.message).unwrap_or_default()
}

#[test]
fn the_template_verifies() {
    assert_eq!(message(&filled(&[("expr", "X")])), "");
}

#[test]
fn each_broken_invariant_is_named() {
    let (mut fillings, mut failures, mut cases) = (Vec::new(), Vec::new(), 0);
    for line in include_str!("invariants.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (filling, expected) = line.split_once(" => ").map_or((line, None), |(filling, it)| (filling, Some(it)));
        fillings.push(filling.split_once(": ").unwrap());
        if let Some(expected) = expected {
            let found = message(&filled(&std::mem::take(&mut fillings)));
            failures.extend((!found.contains(expected)).then(|| format!("{line}\n  gave {found:?}")));
            cases += 1;
        }
    }
    assert!(cases > 100 && failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn a_violation_has_its_function_and_location() {
    assert_eq!(
        message(&filled(&[("body", "break@7:3")])),
        "<unknown>:7:3: in `f`: `break` is not in the body of a loop or switch"
    );
}

#[test]
fn an_id_without_an_entry_is_refused() {
    struct Shift(usize);
    impl Rewriter for Shift {
        fn symbol(&mut self, id: &mut SymbolId) {
            *id = SymbolId::from_index(id.index() + self.0);
        }
    }
    let mut unit = filled(&[]);
    unit.walk_mut(&mut Shift(1000));
    assert_eq!(message(&unit), "symbol number 1000 does not exist");
}

#[test]
fn nesting_has_a_limit_that_every_form_can_reach() {
    with_deep_stack(|| {
        let mut unit = filled(&[("expr", "1:%bool")]);
        let deepen = |unit: &mut Unit, levels: u32| {
            let StmtKind::Evaluate(expr) = &mut unit.functions[0].body.block.statements[0].kind else { panic!() };
            for _ in 0..levels {
                let (ty, location) = (expr.ty, expr.location);
                expr.replace_with(|inner| Expr::new(ExprKind::Not(Box::new(inner)), ty, location));
            }
        };
        let forms = [encoding::Form::Text, encoding::Form::Binary, encoding::Form::Json];
        deepen(&mut unit, MAX_DEPTH - 2);
        assert_eq!(message(&unit), "");
        assert!(forms.iter().all(|&form| encoding::decode(&encoding::encode(&unit, form)).unwrap() == unit));
        deepen(&mut unit, 1);
        assert!(message(&unit).contains("levels deep"));
        assert!(forms.iter().all(|&form| encoding::decode(&encoding::encode(&unit, form)).is_err()));
    });
}
