//! Sites that only show when a Fortran program runs: the components of a deep copy, and dynamic types.

use rustc_hash::FxHashMap;
use typeart_layout::Type;
use typeart_layout::embedded::SiteKind;
use typeart_rt_abi::{Description, Slice};

use super::Site;

/// A recursive type would give ever longer names.
const DEEPEST_NAME: usize = 8;

/// By the whole's description, the address of the component's name, and what stands for the type.
#[derive(Default)]
pub struct Components(FxHashMap<(u32, usize, usize), &'static Site>);

/// A site at the place of `whole`, for its component `name` or, if that is empty, for itself. `ty` is called the first
/// time that `type_id` is seen. Only inside `local::enter`.
pub fn site_of_component(
    whole: &'static Site,
    name: &str,
    type_id: usize,
    ty: impl FnOnce() -> Option<Type>,
) -> Option<&'static Site> {
    super::with(|registry| {
        let key = (whole.description, name.as_ptr().addr(), type_id);
        if let Some(site) = registry.components.0.get(&key) {
            return Some(*site);
        }
        let (path, element) = (whole.facts.name.text(), ty().and_then(|ty| registry.types.intern(&ty)));
        let is_deepest = path.matches('%').count() >= DEEPEST_NAME;
        if is_deepest && whole.element.map(|it| it.key) == element.and_then(|it| it.element).map(|it| it.key) {
            return Some(whole);
        }
        let path = match (path, name) {
            (only, "") | ("", only) => only.into(),
            _ if is_deepest => path.into(),
            _ => format!("{path}%{name}"),
        };
        let facts = Description { name: Slice::new(path.leak().as_bytes()), ..whole.facts };
        let site = Site::new(SiteKind::Heap, element, facts);
        site.note_caller(whole.return_address());
        let site = registry.add_site(site)?;
        Some(*registry.components.0.entry(key).or_insert(site))
    })
}
