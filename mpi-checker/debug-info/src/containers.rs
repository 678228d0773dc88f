//! The containers of libstdc++, whose members alone do not say what they hold.

use gimli::constants::*;
use typeart_layout::Language;

use crate::types::{Shape, Type, Types};

pub enum Container {
    /// The offsets of the pointers to the first element, behind the last, and behind the capacity.
    Vector { pointers: [usize; 3], element: &'static Type },
    /// The offset of the pointer to the first node; and in a node, those of the pointers to others and of the element.
    Nodes { first: usize, links: &'static [usize], value: usize, element: &'static Type },
}

pub fn recognise(ty: &'static Type, types: &mut Types) -> Option<Container> {
    let Shape::Record { name, entry, .. } = &ty.shape else { return None };
    let mut nodes = |path: &[&str], parameter: usize, links, header: usize| {
        let step = |(offset, ty): (usize, &Type), name: &&str| ty.member(name).map(|(more, ty)| (offset + more, ty));
        let (first, _) = path.iter().try_fold((0, ty), step)?;
        let mut parameters = entry.children().into_iter().filter(|it| it.tag() == DW_TAG_template_type_parameter);
        let element = types.of(&parameters.nth(parameter)?, Language::Cxx);
        Some(Container::Nodes { first, links, value: header.next_multiple_of(element.alignment()), element })
    };
    match name.split('<').next()? {
        "_Rb_tree" => nodes(&["_M_impl", "_M_header", "_M_parent"], 1, &[16, 24], 32),
        "_List_base" => nodes(&["_M_impl", "_M_node", "_M_next"], 0, &[0], 16),
        "_Hashtable" => nodes(&["_M_before_begin", "_M_nxt"], 1, &[0], 8),
        "_Vector_impl" => {
            let [start, end, limit] = ["_M_start", "_M_finish", "_M_end_of_storage"].map(|name| ty.member(name));
            let Shape::Pointer(Some(element)) = &start?.1.shape else { return None };
            Some(Container::Vector {
                pointers: [start?.0, end?.0, limit?.0],
                element: types.get(element, Language::Cxx),
            })
        }
        _ => None,
    }
}
