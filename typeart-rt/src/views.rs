//! The rules by which a block gets its types. They depend on nothing but their arguments.
//!
//! ```text
//! double **rows = malloc(n);            [pointer from 0]
//! double *data = (double *)(rows + 4);  [pointer from 0, double from 32]     either matches from 32 on
//! new (data + 2) Cell;                  [pointer from 0, double from 32, one constructed Cell at 48]
//! ```

use std::ops::Range;

use typeart_rt_abi::{TypeKey, View, ViewKind};

/// A block with more views is a pool of mixed objects. It becomes raw storage for the rest of its life.
pub const MAX_VIEWS: usize = 16;

/// What the rules need to know of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Element {
    pub key: TypeKey,
    /// Never 0.
    pub size: usize,
    pub open_end: Option<OpenEnd>,
}

/// The array that ends a record and may run on behind it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OpenEnd {
    pub offset: usize,
    pub key: TypeKey,
    /// Never 0.
    pub size: usize,
    pub flexible: bool,
}

/// Something that the program does at `offset` in a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Change {
    pub kind: ViewKind,
    pub offset: usize,
    /// Or [`View::TO_THE_END`].
    pub count: usize,
    pub element: &'static Element,
}

impl Change {
    pub fn to_the_end(kind: ViewKind, offset: usize, element: &'static Element) -> Self {
        Self { kind, offset, count: View::TO_THE_END, element }
    }

    #[inline(always)]
    fn view(&self) -> View {
        let Self { kind, offset, count, element } = *self;
        let is_single = element.open_end.is_some_and(|end| end.flexible) && count == View::TO_THE_END;
        View {
            offset,
            count: if is_single { 1 } else { count },
            element_size: element.size,
            element: element.key,
            kind,
        }
    }

    fn trailing_view(&self) -> Option<View> {
        // A variable cannot be larger than its type, unless its initialiser fills a flexible array.
        let can_run_on =
            |end: &OpenEnd| self.count == View::TO_THE_END && (end.flexible || self.kind != ViewKind::Declared);
        self.element.open_end.filter(can_run_on).map(|end| View {
            offset: self.offset.saturating_add(end.offset),
            count: View::TO_THE_END,
            element_size: end.size,
            element: end.key,
            kind: ViewKind::Trailing,
        })
    }
}

#[inline(always)]
pub fn end_of(view: &View) -> usize {
    view.offset.saturating_add(view.count.saturating_mul(view.element_size))
}

fn overlap(a: &View, b: &View) -> bool {
    a.offset < end_of(b) && b.offset < end_of(a)
}

fn encloses(outer: &View, inner: &View) -> bool {
    outer.offset <= inner.offset && end_of(inner) <= end_of(outer)
}

/// Whether `view` is of constructed objects that lie wholly in `range`.
pub fn is_object_in(view: &View, range: Range<usize>) -> bool {
    view.kind == ViewKind::Constructed && range.start <= view.offset && end_of(view) <= range.end
}

/// Whether each element of `inner` is one of `outer`.
#[inline(always)]
fn implies(outer: &View, inner: &View) -> bool {
    outer.element == inner.element
        && encloses(outer, inner)
        && (inner.offset == outer.offset || (inner.offset - outer.offset).is_multiple_of(outer.element_size))
}

/// Whether `change` tells nothing new. A variable with a declared type takes no type from a pointer.
#[inline(always)]
pub fn is_known(views: &[View], change: &Change, is_declared: bool) -> bool {
    let new = change.view();
    let mut objects = views.iter().rev().filter(|view| view.kind == ViewKind::Constructed && overlap(view, &new));
    match (objects.next(), change.kind) {
        (None, ViewKind::Held) if is_declared => true,
        (None, _) => views.iter().any(|view| implies(view, &new)),
        (Some(newest), ViewKind::Constructed) => implies(newest, &new),
        // A pointer to an object has only been through `void *`.
        (Some(newest), _) => {
            [newest].into_iter().chain(objects).any(|object| implies(object, &View { count: 1, ..new }))
        }
    }
}

/// The views after a change that is not yet known.
pub fn apply(views: &[View], change: &Change, is_declared: bool) -> Vec<View> {
    let new = change.view();
    let mut views = views.to_vec();
    if change.kind == ViewKind::Constructed {
        views.retain(|view| !is_object_in(view, new.offset..end_of(&new)));
        views.push(new);
        return views;
    }
    // The objects here may be dead, and their bytes in use for something else. Either type matches from now on.
    for view in views.iter_mut().filter(|view| view.kind == ViewKind::Constructed && overlap(view, &new)) {
        view.kind = ViewKind::Held;
    }
    if !(is_declared && change.kind == ViewKind::Held || views.iter().any(|view| implies(view, &new))) {
        views.push(new);
        views.extend(change.trailing_view());
    }
    views
}

#[cfg(test)]
mod tests {
    use ViewKind::{Constructed, Declared, Held, Trailing};

    use super::*;

    const fn element(key: u32, size: usize, open_end: Option<OpenEnd>) -> Element {
        Element { key: TypeKey(key), size, open_end }
    }

    const fn ending_in_doubles(flexible: bool) -> Option<OpenEnd> {
        Some(OpenEnd { offset: 8, key: DOUBLE.key, size: 8, flexible })
    }

    const INT: &Element = &element(0, 4, None);
    const DOUBLE: &Element = &element(1, 8, None);
    const FLEXIBLE: &Element = &element(2, 8, ending_in_doubles(true));
    const ONE_MORE: &Element = &element(3, 16, ending_in_doubles(false));
    const END: usize = View::TO_THE_END;

    type Brief = (ViewKind, usize, usize, &'static Element);

    fn check(changes: &[Brief], expected: &[Brief]) {
        let is_declared = changes[0].0 == Declared;
        let views = changes.iter().fold(Vec::new(), |views, &(kind, offset, count, element)| {
            let change = Change { kind, offset, count, element };
            if is_known(&views, &change, is_declared) { views } else { apply(&views, &change, is_declared) }
        });
        let view = |&(kind, offset, count, element): &Brief| View {
            offset,
            count,
            element_size: element.size,
            element: element.key,
            kind,
        };
        assert_eq!(views, expected.iter().map(view).collect::<Vec<_>>());
    }

    #[test]
    fn only_a_new_type_or_phase_adds_a_view() {
        let (first, shifted, other) = ((Held, 0, END, DOUBLE), (Held, 12, END, DOUBLE), (Held, 32, END, INT));
        check(&[first, (Held, 80, END, DOUBLE), shifted, other, first], &[first, shifted, other]);
    }

    #[test]
    fn a_trailing_array_takes_the_rest_of_a_heap_block() {
        check(&[(Held, 16, END, FLEXIBLE); 2], &[(Held, 16, 1, FLEXIBLE), (Trailing, 24, END, DOUBLE)]);
        check(&[(Held, 0, END, ONE_MORE)], &[(Held, 0, END, ONE_MORE), (Trailing, 8, END, DOUBLE)]);
        check(&[(Declared, 0, END, ONE_MORE)], &[(Declared, 0, END, ONE_MORE)]);
    }

    #[test]
    fn a_variable_takes_no_type_from_a_pointer() {
        check(&[(Declared, 0, END, DOUBLE), (Held, 0, END, INT)], &[(Declared, 0, END, DOUBLE)]);
    }

    #[test]
    fn constructing_the_elements_of_an_array_changes_nothing() {
        check(
            &[(Held, 0, END, DOUBLE), (Constructed, 0, 1, DOUBLE), (Constructed, 8, 1, DOUBLE)],
            &[(Held, 0, END, DOUBLE)],
        );
    }

    #[test]
    fn an_object_replaces_those_that_it_covers() {
        let objects = [(Constructed, 0, 1, INT), (Constructed, 8, 1, INT), (Constructed, 0, 1, DOUBLE)];
        check(&objects, &objects[1..]);
    }

    #[test]
    fn an_object_outlives_a_pointer_of_its_own_type_only() {
        let object = (Constructed, 8, 1, DOUBLE);
        check(&[object, (Held, 8, END, DOUBLE)], &[object]);
        check(&[object, (Held, 0, END, INT)], &[(Held, 8, 1, DOUBLE), (Held, 0, END, INT)]);
    }
}
