//! A plugin for the views of `strided.h`. It keeps their shape and strides in scalars, and checks their indices.
//!
//! ```text
//! struct matrix a = ...;    =>    struct matrix a = ...;  n0 = a.shape[0]; s0 = a.strides[0]; n1 = ...
//! *matrix_at(a, i, j)       =>    *({ check(i, n0); check(j, n1); a.data + i * s0 + j * s1; })
//! ```

use std::process::ExitCode;

use typeart_behaviours::asr::{Expr, ExprKind, IntegerOperator, Place, PlaceKind, Type, TypeTable};
use typeart_behaviours::{Answer, Argument, Behaviour, Handler, Outcome, Site, Variable, plugin};

fn main() -> ExitCode {
    plugin::behaviours(&[&Strided])
}

struct Strided;

impl Behaviour for Strided {
    fn claim(&self, variable: &Variable, types: &TypeTable) -> Option<Box<dyn Handler>> {
        let [data, shape, strides] = types.fields(variable.ty) else { return None };
        let Type::Array { length: Some(rank), .. } = types[shape.ty] else { return None };
        let is_view = [&data.name, &shape.name, &strides.name] == ["data", "shape", "strides"]
            && types.pointee(data.ty).is_some()
            && strides.ty == shape.ty;
        let accessor = format!("{}_at", types.record(variable.ty)?.name);
        is_view.then(|| Box::new(View { variable: variable.clone(), accessor, rank, cache: Vec::new() }) as _)
    }
}

struct View {
    variable: Variable,
    accessor: String,
    rank: u64,
    /// Each axis's length and stride. Empty if the variable could change behind our back.
    cache: Vec<[Place; 2]>,
}

impl View {
    fn field(&self, site: &Site, name: &str) -> Place {
        site.member(site.variable(self.variable.symbol), name).expect("`claim` has seen it")
    }

    /// Where the variable itself holds an axis's length and stride.
    fn axis(&self, site: &Site, axis: usize) -> [Place; 2] {
        ["shape", "strides"].map(|name| site.element(self.field(site, name), site.long(axis as i64)).expect("an array"))
    }

    fn refresh(&self, site: &mut Site) {
        for (axis, cached) in self.cache.iter().enumerate() {
            for (cached, field) in cached.iter().zip(self.axis(site, axis)) {
                site.after(site.store(cached, site.load(&field)));
            }
        }
    }
}

impl Handler for View {
    fn enter(&mut self, site: &mut Site, _length: Option<&Expr>) -> Outcome {
        if self.variable.is_private && !site.settings.lifted {
            let long = site.long_type();
            self.cache = (0..self.rank).map(|_| ["length", "stride"].map(|name| site.temporary(name, long))).collect();
            self.refresh(site);
        }
        Ok(Answer::Handled)
    }

    fn assign(&mut self, site: &mut Site, _assignment: &mut Expr) -> Outcome {
        self.refresh(site);
        Ok(Answer::Handled)
    }

    fn pass(&mut self, site: &mut Site, Argument { call: expr, position }: Argument) -> Outcome {
        let ExprKind::Call(call) = &mut expr.kind else { return Ok(Answer::Declined) };
        let is_accessor = call.direct_callee().is_some_and(|callee| site.symbols[callee].name == self.accessor);
        let is_whole =
            matches!(&call.arguments[0].kind, ExprKind::Load(it) if matches!(it.kind, PlaceKind::Variable(_)));
        // On the hosted route a call cannot be replaced, so the header's function does the work.
        if !is_accessor || position != 0 || !is_whole || site.settings.lifted {
            return Ok(Answer::Declined);
        }
        let (name, rank, indices) = (&self.variable.name, self.rank, &mut call.arguments[1..]);
        if indices.len() as u64 != rank || indices.iter().any(|index| site.types.integer(index.ty).is_none()) {
            return Err(site.error(format!("`{name}` has rank {rank}, so it takes {rank} integers as indices")));
        }
        let mut offset = site.long(0);
        for (axis, index) in indices.iter_mut().enumerate() {
            let index = site.keep(index);
            let [length, stride] = self.cache.get(axis).cloned().unwrap_or_else(|| self.axis(site, axis));
            let (length, stride) = (site.load(&length), site.load(&stride));
            let check = site.check_index(&index, &length, &format!("{name}, axis {axis}"), false);
            site.before(check);
            offset = site.integer(offset, IntegerOperator::Add, site.integer(stride, IntegerOperator::Multiply, index));
        }
        *expr = site.offset(site.load(&self.field(site, "data")), offset).converted(expr.ty);
        Ok(Answer::Handled)
    }
}
