//! What lies at an offset, by name.

use super::Allocation;
use crate::layout::signed;
use crate::{Span, View};
use typeart_layout::{Language, Scalar, Shape, Type};

pub(super) struct Spot<'a> {
    pub view: &'a View,
    /// `[17].flux[0]`, `(18)%flux(1)`.
    pub path: String,
    /// `None` for padding.
    pub scalar: Option<Scalar>,
    /// The bytes of the scalar, or of the padding from the offset on.
    pub span: Span,
    /// The records around it with their starts, outermost first.
    pub records: Vec<(i64, &'a Type)>,
}

impl<'a> Spot<'a> {
    /// `None` in raw storage and outside the allocation. In a union the first member speaks for all.
    pub fn find(allocation: Allocation<'a>, offset: i64) -> Option<Self> {
        let view = allocation.memory.view_at(offset)?;
        let mut path = Path { text: String::new(), indices: Vec::new(), language: allocation.language };
        let (mut ty, mut start, mut records) = (&view.element, view.span().start, Vec::new());
        if view.count != 1 {
            start = path.index(start, ty.size(), offset);
        }
        let (scalar, span) = loop {
            let end = start + signed(ty.size());
            match ty.shape() {
                &Shape::Scalar(scalar) => break (Some(scalar), Span { start, end }),
                &Shape::Vector { element, .. } => {
                    break (
                        Some(element),
                        Span::sized(path.index(start, element.size(), offset), signed(element.size())),
                    );
                }
                Shape::Array { element, .. } => (ty, start) = (element, path.index(start, element.size(), offset)),
                Shape::Record(record) => {
                    records.push((start, ty));
                    let mut members = record.members.iter().map(|member| (start + signed(member.offset), member));
                    match members.find(|&(at, member)| at + signed(member.ty.size()) > offset) {
                        Some((at, member)) if at <= offset => {
                            path.member(&member.name);
                            (ty, start) = (&member.ty, at);
                        }
                        next => break (None, Span { start: offset, end: next.map_or(end, |(at, _)| at) }),
                    }
                }
            }
        };
        path.close_indices();
        Some(Self { view, path: path.text, scalar, span, records })
    }
}

struct Path {
    text: String,
    /// The indices since the last member, outermost first.
    indices: Vec<i64>,
    language: Language,
}

impl Path {
    /// Steps into an array and returns the start of the element.
    fn index(&mut self, start: i64, element_size: u64, offset: i64) -> i64 {
        let size = signed(element_size).max(1);
        let index = (offset - start) / size;
        self.indices.push(index);
        start + index * size
    }

    fn member(&mut self, name: &str) {
        self.close_indices();
        if !name.is_empty() {
            self.text.push(if self.language == Language::Fortran { '%' } else { '.' });
            self.text.push_str(name);
        }
    }

    fn close_indices(&mut self) {
        let indices = std::mem::take(&mut self.indices);
        if self.language != Language::Fortran {
            self.text.extend(indices.iter().map(|index| format!("[{index}]")));
        } else if !indices.is_empty() {
            let from_one: Vec<_> = indices.iter().rev().map(|index| (index + 1).to_string()).collect();
            self.text.push_str(&format!("({})", from_one.join(",")));
        }
    }
}
