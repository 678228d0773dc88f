//! The pass `heap`: tracks the calls of allocators and deallocators.
//!
//! ```text
//! double *a = malloc(n);    =>    double *a = ({ size = n; result = malloc(size);
//!                                                track heap(result, size, double); result; });
//! free(a);                  =>    ({ block = a; track free(block); free(block); });
//! ```
//!
//! A block that goes straight into a typed pointer has that type from the start. Any other is raw until the pass `holds`
//! gives it one.

pub(crate) mod allocators;
mod counts;
mod indirect;
mod operands;

use typeart_asr::*;
use typeart_behaviours::Entry;

use self::allocators::{Allocation, Allocators, Delivery, Region, Release, Signature, Size};
pub(crate) use self::counts::whole_elements;
use self::indirect::{Candidates, is_callee};
use crate::edit::{Editor, only_if, track};
use crate::holds::headers::Headers;
use crate::inspect::{held_element, is_inert, is_sealed, source_conversion, unconverted, unconverted_mut};
use crate::manager::Context;
use crate::{Error, Statistics};

pub(crate) fn run(unit: &mut Unit, context: &mut Context) -> Result<(), Error> {
    let allocators = Allocators::find(unit, context.settings);
    let (editor, functions) = Editor::split(unit);
    let mut pass = TrackHeap {
        editor,
        allocators,
        candidates: Candidates::default(),
        headers: Headers::default(),
        statistics: &mut context.statistics,
        misfit: None,
    };
    for function in functions {
        pass.headers = Headers::of(function, &pass.editor, &context.api);
        pass.body(&mut function.body);
    }
    let Some((function, location, problem)) = pass.misfit else { return Ok(()) };
    Err(Error::Misfit { place: unit.describe(location), function: unit.symbols[function].name.clone(), problem })
}

struct TrackHeap<'a> {
    editor: Editor<'a>,
    allocators: Allocators,
    candidates: Candidates,
    headers: Headers,
    statistics: &'a mut Statistics,
    /// The first call that contradicts the configuration, and how.
    misfit: Option<(SymbolId, Location, String)>,
}

/// A call of an allocator or deallocator, with arguments that may be cloned.
struct Site {
    signature: Signature,
    arguments: Vec<Expr>,
    /// For a call through a pointer: whether it reaches this function.
    condition: Option<Expr>,
    element: Option<TypeId>,
    /// Only the block's start has the type `element`.
    is_header: bool,
    location: Location,
}

impl Rewriter for TrackHeap<'_> {
    fn stmt(&mut self, stmt: &mut Stmt) {
        if let StmtKind::Hosted(event) = &stmt.kind
            && let Some(track) = track_event(event.clone())
        {
            self.statistics.allocations += usize::from(!matches!(event, HostedStmt::Constructed { .. }));
            stmt.kind = StmtKind::Track(track);
        } else if !is_sealed(stmt) {
            stmt.walk_mut(self);
        }
    }

    fn expr(&mut self, expr: &mut Expr) {
        if is_inert(expr) {
            return;
        }
        let types = &*self.editor.types;
        let element = held_element(types, expr.ty)
            .filter(|_| !matches!(expr.kind, ExprKind::Reinterpret(_)))
            .filter(|_| self.allocators.is_new_block(unconverted(types, expr)));
        let whole = element.map(|element| whole_elements(self.editor.types, expr, element));
        let types = &*self.editor.types;
        let is_sized_so = element.is_some_and(|element| self.headers.is_sized_as_one(types, expr, element));
        let expr = if element.is_some() { unconverted_mut(types, expr) } else { expr };
        let known = self.allocators.called_by(expr);
        // Look at the arguments before anything in them is rewritten.
        let shape = known.map(|(_, signature)| match self.block_type(expr, signature, element) {
            (Some(_), _) if is_sized_so => (element, true),
            (Some(_), false) if signature.returns_block() => (whole, false),
            shape => shape,
        });
        expr.walk_mut(self);
        match known.zip(shape) {
            Some(((function, signature), shape)) => self.direct_call(expr, function, signature, shape),
            None => self.indirect_call(expr),
        }
    }
}

impl TrackHeap<'_> {
    /// The type of the new block, and whether only its start has it.
    fn block_type(&self, expr: &Expr, signature: Signature, returned: Option<TypeId>) -> (Option<TypeId>, bool) {
        let (ExprKind::Call(call), Some(allocation)) = (&expr.kind, signature.allocates) else { return (None, false) };
        let types = &*self.editor.types;
        let element = match allocation.delivery {
            Delivery::Returned => returned,
            Delivery::Stored(slot, _) => {
                let slot = call.arguments.get(slot).and_then(|slot| types.pointee(source_conversion(types, slot).0));
                slot.and_then(|pointer| held_element(types, pointer))
            }
        };
        let is_header =
            |element| self.headers.may_be(types, element) || self.headers.is_sized_as_one(types, expr, element);
        (element, element.is_some_and(is_header))
    }

    fn direct_call(
        &mut self,
        expr: &mut Expr,
        function: SymbolId,
        signature: Signature,
        shape: (Option<TypeId>, bool),
    ) {
        let (ExprKind::Call(call), location) = (&mut expr.kind, expr.location) else { return };
        if let Err(problem) = signature.check(self.editor.types, call, expr.ty) {
            if signature.configured {
                self.misfit.get_or_insert((function, location, problem));
            }
            return;
        }
        let mut before = Block::default();
        self.editor.evaluate_operands_first(&mut before, call, signature.last_operand());
        let arguments = call.arguments[..=signature.last_operand()].to_vec();
        let (element, is_header) = shape;
        self.instrument(expr, before, &[Site { signature, arguments, condition: None, element, is_header, location }]);
    }

    fn indirect_call(&mut self, expr: &mut Expr) {
        let (ExprKind::Call(call), location) = (&mut expr.kind, expr.location) else { return };
        let candidates = self.candidates.for_call(&mut self.editor, call);
        if candidates.is_empty() {
            return;
        }
        let mut before = Block::default();
        self.editor.evaluate_operands_first(&mut before, call, call.arguments.len());
        let site = |(function, signature)| {
            let condition = Some(is_callee(&mut self.editor, &call.callee, function));
            Site { signature, arguments: call.arguments.clone(), condition, element: None, is_header: false, location }
        };
        let sites: Vec<_> = candidates.into_iter().map(site).collect();
        self.instrument(expr, before, &sites);
    }

    fn instrument(&mut self, call: &mut Expr, mut before: Block, sites: &[Site]) {
        match sites.iter().any(|site| site.signature.allocates.is_some()) {
            true => self.statistics.allocations += 1,
            false => self.statistics.deallocations += 1,
        }
        for site in sites {
            let release = site.release(&mut self.editor).into_iter().collect();
            before.statements.extend(only_if(site.condition.clone(), release));
        }
        self.editor.surround(call, before, |editor, result| {
            sites.iter().flat_map(|site| only_if(site.condition.clone(), site.allocation(editor, result))).collect()
        });
    }
}

impl Site {
    fn argument(&self, index: usize) -> Expr {
        self.arguments[index].clone()
    }

    /// The statement before the call.
    fn release(&self, editor: &mut Editor) -> Option<Stmt> {
        let release = match self.signature.releases? {
            Release::Free(address) => Track::Free { address: self.argument(address) },
            Release::FreeOnGpu => {
                let void = editor.types.void();
                Track::Free { address: self.argument(0).converted(editor.types.pointer_to(void)) }
            }
            Release::Unmap { address, bytes } => {
                Track::Unmap { address: self.argument(address), bytes: editor.size(self.argument(bytes)) }
            }
            Release::Replace(old) => Track::BeforeReallocate { old: self.argument(old) },
        };
        Some(track(release, self.location))
    }

    /// The statements after the call.
    fn allocation(&self, editor: &mut Editor, result: Option<&Expr>) -> Vec<Stmt> {
        let Some(Allocation { size, delivery, region }) = self.signature.allocates else { return Vec::new() };
        let (address, succeeded) = match (delivery, result) {
            (Delivery::Returned, Some(result)) => (result.clone(), None),
            (Delivery::Returned, None) => return Vec::new(),
            (Delivery::Stored(slot, success), status) => {
                let void = editor.types.void();
                let pointer = editor.types.pointer_to(void);
                let succeeded =
                    success.zip(status).map(|(relation, status)| compare_with_zero(editor, relation, status));
                (editor.read(self.argument(slot), pointer), succeeded)
            }
        };
        let header = self.element.filter(|_| self.is_header);
        let hold = header.map(|element| Track::Hold { address: address.clone(), element, single: true });
        let element = self.element.filter(|_| !self.is_header);
        let resides = if let Region::Gpu(residence) = region {
            let residence = editor.constant_size(residence as u64, self.location);
            Some(editor.notify(Entry::Resides, vec![address.clone(), residence], self.location))
        } else {
            None
        };
        let block = match (self.bytes(editor, size), self.signature.releases) {
            (None, _) => Track::HeapString { address },
            (Some(bytes), Some(Release::Replace(old))) => {
                Track::Reallocated { old: self.argument(old), new: address, bytes, element }
            }
            (Some(bytes), _) if matches!(region, Region::Pages | Region::Window) => {
                Track::Map { address, bytes, element, pages: region == Region::Pages }
            }
            (Some(bytes), _) => Track::Heap { address, bytes, element, name: None },
        };
        let tracks = [block].into_iter().chain(hold).map(|statement| track(statement, self.location));
        only_if(succeeded, tracks.chain(resides).collect())
    }

    fn bytes(&self, editor: &mut Editor, size: Size) -> Option<Expr> {
        Some(match size {
            Size::Bytes(bytes) => editor.size(self.argument(bytes)),
            Size::Product(count, bytes) => editor.product(self.argument(count), self.argument(bytes)),
            Size::ByReference(bytes) => {
                let size_type = editor.types.unsigned(64);
                editor.read(self.argument(bytes), size_type)
            }
            Size::Pitched { pitch, rows } => {
                let pitch = self.bytes(editor, Size::ByReference(pitch))?;
                editor.product(pitch, self.argument(rows))
            }
            Size::String => return None,
        })
    }
}

/// In a lifted unit, some allocations are not calls.
fn track_event(event: HostedStmt) -> Option<Track> {
    Some(match event {
        HostedStmt::Constructed { address, bytes, element } => Track::Construct { address, bytes, element },
        HostedStmt::Allocated { descriptor, element, name } => Track::Descriptor { descriptor, element, name },
        HostedStmt::Obtained { address, bytes, element, name } => Track::Heap { address, bytes, element, name },
        HostedStmt::Temporary { address, bytes, element } => Track::Temporary { address, bytes, element },
        HostedStmt::TemporaryDescriptor { descriptor, element, of_section } => {
            Track::TemporaryDescriptor { descriptor, element, of_section }
        }
        HostedStmt::Released { address } => Track::Free { address },
        HostedStmt::Calling { .. } => return None,
    })
}

fn compare_with_zero(editor: &mut Editor, relation: Relation, integer: &Expr) -> Expr {
    let zero = Expr::integer(0, integer.ty, integer.location);
    let kind = ExprKind::IntegerCompare(relation, Box::new(integer.clone()), Box::new(zero));
    Expr::new(kind, editor.types.bool(), integer.location)
}
