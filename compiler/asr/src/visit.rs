//! Walking over nodes. A method that is not overridden goes on into the node's children; one that is calls
//! `node.walk(self)` (or `walk_mut`) where it wants to.

use crate::*;

/// Reads nodes.
pub trait Visitor<'a>: Sized {
    fn body(&mut self, body: &'a Body) {
        body.walk(self);
    }
    fn block(&mut self, block: &'a Block) {
        block.walk(self);
    }
    fn stmt(&mut self, stmt: &'a Stmt) {
        stmt.walk(self);
    }
    fn expr(&mut self, expr: &'a Expr) {
        expr.walk(self);
    }
    fn place(&mut self, place: &'a Place) {
        place.walk(self);
    }
    /// Every mention of a symbol, be it a use or a scope's entry.
    fn symbol(&mut self, _id: SymbolId) {}
    fn ty(&mut self, _id: TypeId) {}
    fn record(&mut self, _id: RecordId) {}
    fn enumeration(&mut self, _id: EnumId) {}
    fn abi(&mut self, _id: AbiId) {}
    fn file(&mut self, _id: FileId) {}
}

/// Changes nodes in place.
pub trait Rewriter: Sized {
    fn body(&mut self, body: &mut Body) {
        body.walk_mut(self);
    }
    fn block(&mut self, block: &mut Block) {
        block.walk_mut(self);
    }
    fn stmt(&mut self, stmt: &mut Stmt) {
        stmt.walk_mut(self);
    }
    fn expr(&mut self, expr: &mut Expr) {
        expr.walk_mut(self);
    }
    fn place(&mut self, place: &mut Place) {
        place.walk_mut(self);
    }
    fn symbol(&mut self, _id: &mut SymbolId) {}
    fn ty(&mut self, _id: &mut TypeId) {}
    fn record(&mut self, _id: &mut RecordId) {}
    fn enumeration(&mut self, _id: &mut EnumId) {}
    fn abi(&mut self, _id: &mut AbiId) {}
    fn file(&mut self, _id: &mut FileId) {}
}

pub trait Walk {
    /// Hands each child to the visitor.
    fn walk<'a, V: Visitor<'a>>(&'a self, _visitor: &mut V) {}
    fn walk_mut<R: Rewriter>(&mut self, _rewriter: &mut R) {}

    /// Hands this node to the visitor's method for it, if there is one, and else its children.
    fn accept<'a, V: Visitor<'a>>(&'a self, visitor: &mut V) {
        self.walk(visitor);
    }
    fn accept_mut<R: Rewriter>(&mut self, rewriter: &mut R) {
        self.walk_mut(rewriter);
    }
}

macro_rules! leaves {
    ($($leaf:ty),*) => {$(impl Walk for $leaf {})*};
}

leaves!(bool, u8, u16, u32, u64, u128, i32, i64, i128, String);

macro_rules! references {
    ($($id:ty => $method:ident),*) => {$(
        impl Walk for $id {
            fn accept<'a, V: Visitor<'a>>(&'a self, visitor: &mut V) {
                visitor.$method(*self);
            }
            fn accept_mut<R: Rewriter>(&mut self, rewriter: &mut R) {
                rewriter.$method(self);
            }
        }
    )*};
}

references!(SymbolId => symbol, TypeId => ty, RecordId => record, EnumId => enumeration, AbiId => abi, FileId => file);

impl<T: Walk> Walk for Box<T> {
    fn walk<'a, V: Visitor<'a>>(&'a self, visitor: &mut V) {
        T::walk(self, visitor);
    }
    fn walk_mut<R: Rewriter>(&mut self, rewriter: &mut R) {
        T::walk_mut(self, rewriter);
    }
    fn accept<'a, V: Visitor<'a>>(&'a self, visitor: &mut V) {
        T::accept(self, visitor);
    }
    fn accept_mut<R: Rewriter>(&mut self, rewriter: &mut R) {
        T::accept_mut(self, rewriter);
    }
}

macro_rules! sequences {
    ($($sequence:ident),*) => {$(
        impl<T: Walk> Walk for $sequence<T> {
            fn walk<'a, V: Visitor<'a>>(&'a self, visitor: &mut V) {
                self.iter().for_each(|item| item.accept(visitor));
            }
            fn walk_mut<R: Rewriter>(&mut self, rewriter: &mut R) {
                self.iter_mut().for_each(|item| item.accept_mut(rewriter));
            }
        }
    )*};
}

sequences!(Option, Vec);

impl<I: Id, T: Walk> Walk for Table<I, T> {
    fn walk<'a, V: Visitor<'a>>(&'a self, visitor: &mut V) {
        self.iter().for_each(|(_, entry)| entry.accept(visitor));
    }
    fn walk_mut<R: Rewriter>(&mut self, rewriter: &mut R) {
        self.iter_mut().for_each(|(_, entry)| entry.accept_mut(rewriter));
    }
}

/// Interned entries never change, so rewriters do not see them.
impl<I: Id, T: Walk> Walk for Interner<I, T> {
    fn walk<'a, V: Visitor<'a>>(&'a self, visitor: &mut V) {
        Table::walk(self, visitor);
    }
}
