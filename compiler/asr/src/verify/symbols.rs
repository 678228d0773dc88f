//! The rules of the unit's symbols and their definitions.

use rustc_hash::FxHashSet;

use super::types::check_alignment;
use super::{Checked, Class, Verifier};
use crate::*;

const WIDEST_PIECE_BITS: u32 = 1 << 16;

impl Verifier<'_> {
    pub(super) fn unit(&mut self) -> Checked {
        let Unit { settings: _, files: _, types: _, abis, symbols, data, functions, tracked_statics } = self.unit;
        abis.iter().try_for_each(|(_, abi)| check_abi(abi))?;

        let mut defined = vec![false; symbols.len()];
        for symbol in data.iter().map(|data| data.symbol).chain(functions.iter().map(|function| function.symbol)) {
            ensure!(!std::mem::replace(&mut defined[symbol.index()], true), "`{}` is defined twice", self.name(symbol));
        }
        let mut exported = FxHashSet::default();
        for (id, symbol) in symbols.iter() {
            self.symbol(id, &defined).map_err(|violation| violation.at(symbol.location).within(id))?;
            if symbol.linking().is_some_and(|linking| linking.linkage.is_exported()) {
                ensure!(
                    exported.insert(symbol.link_name()),
                    "two symbols have the linker name `{}`",
                    symbol.link_name()
                );
            }
        }
        for definition in functions {
            self.function(definition).map_err(|violation| violation.within(definition.symbol))?;
        }
        for definition in data {
            self.data(definition).map_err(|violation| violation.within(definition.symbol))?;
        }
        for &label in &self.taken_labels {
            ensure!(self.was_listed(label), "`{}` has its address taken, but is in no body", self.name(label));
        }
        self.tracked_statics(tracked_statics)
    }

    fn symbol(&self, id: SymbolId, defined: &[bool]) -> Checked {
        let Symbol { name: _, ty, kind, location: _ } = &self.unit.symbols[id];
        match kind {
            SymbolKind::Label => self.is("a label", *ty, Class::Void),
            SymbolKind::Local(local) => {
                ensure!(!local.restrict || self.types.pointee(*ty).is_some(), "only a pointer can be `restrict`");
                check_alignment(local.align)?;
                self.is("a local", self.types.flatten(*ty).0, Class::Sized)
            }
            SymbolKind::Static(variable) => {
                ensure!(self.types.function(*ty).is_none(), "a variable has the type of a function");
                check_alignment(variable.align)?;
                self.linking(id, &variable.linking, defined)
            }
            SymbolKind::Function(function) => {
                self.function_symbol(*ty, function)?;
                self.linking(id, &function.linking, defined)
            }
        }
    }

    fn function_symbol(&self, ty: TypeId, function: &Function) -> Checked {
        let Some(signature) = self.types.function(ty) else { return self.is("a function", ty, Class::Function) };
        ensure!(function.linking.linkage != Linkage::Common, "a function cannot be common");
        let parameters = &signature.parameters;
        if let Some(abi) = function.abi {
            self.passing(abi, signature.result, parameters.iter().copied())?;
        }
        let parameter = |index: u32, class: Class| {
            parameters.get(index as usize).is_some_and(|&parameter| class.holds(self.types, parameter))
        };
        for function_trait in &function.traits {
            let fits = match *function_trait {
                FunctionTrait::FreshResult | FunctionTrait::NonNullResult => {
                    self.types.pointee(signature.result).is_some()
                }
                FunctionTrait::NonNullArgument(index) => parameter(index, Class::Pointer),
                FunctionTrait::AllocatesSize { size, count } => {
                    parameter(size, Class::Integer) && count.is_none_or(|count| parameter(count, Class::Integer))
                }
                FunctionTrait::Aligned(align) => align.is_power_of_two(),
                FunctionTrait::AlwaysInline => !function.traits.contains(&FunctionTrait::NeverInline),
                _ => true,
            };
            ensure!(fits, "the trait {function_trait:?} does not fit the function");
        }
        Ok(())
    }

    fn linking(&self, id: SymbolId, linking: &Linking, defined: &[bool]) -> Checked {
        ensure!(!self.unit.symbols[id].link_name().is_empty() || !linking.linkage.is_exported(), "it needs a name");
        if let Some(target) = linking.alias_of {
            ensure!(!defined[id.index()], "an alias has a definition");
            let target_linking = self.unit.symbols[target].linking().filter(|_| defined[target.index()]);
            let is_here = target_linking.is_some_and(|it| !matches!(it.linkage, Linkage::InlineOnly | Linkage::Common));
            ensure!(is_here, "`{}`, which this is an alias of, is not defined here", self.name(target));
        } else {
            let may_be_elsewhere = matches!(linking.linkage, Linkage::External | Linkage::Weak);
            ensure!(defined[id.index()] || may_be_elsewhere, "its linkage needs a definition");
        }
        Ok(())
    }

    /// Checks that an ABI has a way to travel for each of these types.
    pub(super) fn passing(
        &self,
        abi: AbiId,
        result: TypeId,
        arguments: impl ExactSizeIterator<Item = TypeId>,
    ) -> Checked {
        let abi = &self.unit.abis[abi];
        ensure!(abi.arguments.len() == arguments.len(), "the ABI has another number of arguments");
        self.travels(&abi.result, result)?;
        abi.arguments.iter().zip(arguments).try_for_each(|(passing, ty)| self.travels(passing, ty))
    }

    pub(super) fn travels(&self, passing: &Passing, ty: TypeId) -> Checked {
        check_passing(passing)?;
        let fits = match passing {
            Passing::Ignore => self.types[ty] == Type::Void || Class::Value.holds(self.types, ty),
            Passing::Direct => Class::ScalarLanes.holds(self.types, ty),
            Passing::Extend(_) => matches!(self.types[ty], Type::Bool | Type::Integer(_)),
            Passing::Pieces { offset, .. } => self.types.size_of(ty) >= Some(u64::from(*offset)),
            Passing::Memory { .. } | Passing::Reference { .. } => Class::Value.holds(self.types, ty),
        };
        ensure!(fits, "{} cannot travel as {passing:?}", self.type_name(ty));
        Ok(())
    }

    fn function(&mut self, FunctionDefinition { symbol, body }: &FunctionDefinition) -> Checked {
        let Symbol { ty, kind, .. } = &self.unit.symbols[*symbol];
        ensure!(matches!(kind, SymbolKind::Function(_)), "only a function can have a body");
        self.body(body, *ty, &[])
    }

    fn data(&mut self, DataDefinition { symbol, trailing_bytes, value }: &DataDefinition) -> Checked {
        let Symbol { ty, kind, .. } = &self.unit.symbols[*symbol];
        let SymbolKind::Static(variable) = kind else { return self.fail("only a static can have data") };
        self.is("a static that is defined", *ty, Class::Sized)?;
        let is_zero = matches!(value, Initialiser::Zero) && !variable.constant;
        ensure!(variable.linking.linkage != Linkage::Common || is_zero, "a common variable must be zero and writable");
        self.constant_data(value, *ty, *trailing_bytes)
    }
}

fn check_abi(Abi { result, arguments, fixed }: &Abi) -> Checked {
    ensure!(!matches!(result, Passing::Reference { .. }), "a result cannot travel by reference");
    ensure!(fixed.is_none_or(|fixed| fixed as usize <= arguments.len()), "an ABI has more fixed arguments than it has");
    Ok(())
}

fn check_passing(passing: &Passing) -> Checked {
    match passing {
        Passing::Ignore | Passing::Direct | Passing::Extend(_) => Ok(()),
        Passing::Memory { align } | Passing::Reference { align } => check_alignment(Some(*align)),
        Passing::Pieces { pieces, offset: _ } => {
            let is_size = |size: u32| (1..=WIDEST_PIECE_BITS).contains(&size);
            let is_sound = |piece: &Piece| match *piece {
                Piece::Pointer | Piece::Real(_) => true,
                Piece::Integer(size) | Piece::RealVector(_, size) => is_size(size),
                Piece::IntegerVector(bits, lanes) => is_size(bits) && is_size(lanes),
            };
            ensure!(!pieces.is_empty() && pieces.iter().all(is_sound), "a value travels in no or impossible pieces");
            Ok(())
        }
    }
}
