#![cfg(feature = "types-file")]

use std::collections::HashMap;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, thread};

use typeart_layout::embedded::{self, Site, SiteKind, Table, TableBuilder};
use typeart_layout::ids::{self, Catalog, Numbering};
use typeart_layout::types_file::{self, parse, render};
use typeart_layout::{Language, Member, Real, RecordKind, Scalar, Type};

const VERSION_1: &str = include_str!("samples/types-1.yaml");
const EMBEDDED_1: &[u8] = include_bytes!("samples/embedded-1.bin");
const TYPEART_1_9: &str = include_str!("samples/typeart-1.9.yaml");

/// `struct s1_t { char a[3]; struct s1_t *b; }`
fn s1_t() -> Type {
    let a = Member::field("a", 0, Type::array(Scalar::Char(1).into(), 3));
    Type::record(RecordKind::Struct, "s1_t", 16, vec![a, Member::field("b", 8, Scalar::Pointer.into())])
}

/// Has every kind of member.
fn sample() -> Type {
    let members = vec![
        Member::base(0, s1_t()),
        Member::field("wave", 16, Type::array(Type::array(Scalar::Complex(Real::Single).into(), 3), 2)),
        Member::field("lanes", 64, Type::vector(Scalar::Real(Real::Single), 3, 16)),
        Member::bit_field("mode", 80 * 8 + 6, 3),
        Member::field("größe", 96, Scalar::Unsigned(16).into()),
        Member::field("tail", 112, Type::array(Scalar::Logical(4).into(), 0)),
    ];
    Type::record(RecordKind::Class, "box<\"a: b\", '#'>", 112, members)
}

fn numbered(number: usize) -> Type {
    Type::record(RecordKind::Struct, format!("t{number}"), 4, vec![Member::field("x", 0, Scalar::Signed(4).into())])
}

fn id_of(catalog: &Catalog, ty: &Type) -> i32 {
    catalog.fold(ty).unwrap().0
}

fn merged(path: &Path, batches: &[&[Type]]) -> String {
    batches.iter().for_each(|types| types_file::merge(path, types).unwrap());
    fs::read_to_string(path).unwrap()
}

#[test]
fn types_are_spelled_as_their_language_does() {
    let matrix = Type::array(Type::array(Scalar::Real(Real::Double).into(), 3), 2);
    assert_eq!(matrix.name(Language::C), "double[2][3]");
    assert_eq!(matrix.name(Language::Fortran), "real(8), dimension(3,2)");
}

#[test]
fn fine_kinds_fold_onto_the_built_in_ids() {
    let scalars = [Scalar::Bool, Scalar::Char(4), Scalar::Signed(16), Scalar::Complex(Real::X87), Scalar::Pointer];
    assert_eq!(scalars.map(ids::fold), [(0, 1), (2, 1), (3, 2), (8, 2), (10, 1)]);
}

#[test]
fn version_1_of_the_file_stays_as_it_is() {
    let catalog = Catalog::of(&[sample()]);
    assert_eq!(render(&catalog), VERSION_1);
    assert_eq!(parse(VERSION_1.as_bytes()).unwrap(), catalog);
}

#[test]
fn version_1_of_the_embedded_table_stays_as_it_is() {
    let mut builder = TableBuilder::new(Language::Cxx);
    let (ty, name, file) =
        (Some(builder.add_type(&sample())), Some(builder.add_string("it")), builder.add_string("a.cpp"));
    let site = Site { kind: SiteKind::Global, ty, name, constant: true, file, line: 7, column: 3 };
    builder.add_site(site);
    assert_eq!(builder.encode(), EMBEDDED_1);
    let (table, rest) = Table::decode(EMBEDDED_1).unwrap();
    assert_eq!((table.types.last(), table.sites, rest), (Some(&sample()), vec![site], [].as_slice()));
}

#[test]
fn a_section_holds_many_tables_and_padding() {
    let section = [EMBEDDED_1, &[0; 3], &embedded::encode_type(&numbered(1)), EMBEDDED_1].concat();
    let types = embedded::types_in_section(&section).unwrap();
    assert_eq!(Catalog::of(&types), Catalog::of(&[sample(), numbered(1)]));
}

#[test]
fn a_damaged_table_is_an_error() {
    for length in 0..EMBEDDED_1.len() {
        assert_eq!(Table::decode(&EMBEDDED_1[..length]).err(), Some(embedded::Error::Damaged));
        let mut flipped = EMBEDDED_1.to_vec();
        flipped[length] ^= 0x7f;
        if let Ok((table, _)) = Table::decode(&flipped) {
            assert!(table.sites.iter().all(|site| (site.file as usize) < table.strings.len()));
        }
    }
    let deep = (0..1100).fold(numbered(0), |inner, _| Type::array(inner, 1));
    assert_eq!(embedded::decode_type(&embedded::encode_type(&deep)), Err(embedded::Error::TooDeep));
}

#[test]
fn parallel_merges_give_the_serial_file() {
    let folder = tempfile::tempdir().unwrap();
    let (path, types) = (folder.path().join("types.yaml"), (0..64).map(numbered).collect::<Vec<_>>());
    thread::scope(|scope| {
        for batch in types.chunks(8) {
            scope.spawn(|| batch.iter().for_each(|ty| types_file::merge(&path, &[ty.clone(), sample()]).unwrap()));
        }
    });
    assert_eq!(fs::read_to_string(&path).unwrap(), render(&Catalog::of(&[types, vec![sample()]].concat())));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn colliding_ids_do_not_depend_on_order() {
    let mut seen = HashMap::new();
    let collision = (0..)
        .map(numbered)
        .find_map(|ty| Some([seen.insert(id_of(&Catalog::of(std::slice::from_ref(&ty)), &ty), ty.clone())?, ty]));
    let [first, second] =
        collision.unwrap().map(|ty| Type::record(RecordKind::Struct, "outer", 4, vec![Member::field("inner", 0, ty)]));
    let (both, folder) = (Catalog::of(&[first.clone(), second.clone()]), tempfile::tempdir().unwrap());
    assert_eq!(both.entries().filter(|entry| !entry.has_first_choice()).count(), 1);
    for (name, [early, late]) in [("a", [[first.clone()], [second.clone()]]), ("b", [[second], [first]])] {
        assert_eq!(merged(&folder.path().join(name), &[&early, &late, &early, &late]), render(&both));

        let before = Catalog::of(&early);
        let mut running = before.clone();
        running.add(&late, Numbering::KeepIds);
        assert_eq!(running.entries().len(), 4);
        assert!(before.entries().all(|entry| running.get(entry.id) == Some(entry)));
    }
}

#[test]
fn typearts_own_entries_are_kept() {
    let folder = tempfile::tempdir().unwrap();
    let (path, link) = (folder.path().join("types.yaml"), folder.path().join("link.yaml"));
    fs::write(&path, TYPEART_1_9).unwrap();
    symlink(&path, &link).unwrap();
    assert_eq!(merged(&link, &[&[]]), TYPEART_1_9);
    merged(&link, &[&[s1_t()], &[numbered(1)]]);
    let (old, new) = (parse(TYPEART_1_9.as_bytes()).unwrap(), types_file::read(&path).unwrap());
    assert_eq!((old.entries().len(), new.entries().len()), (3, 5));
    assert!(old.entries().all(|entry| new.get(entry.id) == Some(entry)));
}

#[test]
fn files_as_editors_save_them_read_alike() {
    let clean = parse(VERSION_1.as_bytes()).unwrap();
    let utf16: Vec<_> = format!("\u{feff}{VERSION_1}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}{VERSION_1}"),
        VERSION_1.replace('\n', "\r\n"),
        VERSION_1.replace("\n- id", "\n\n# a comment\n- 'id'"),
        VERSION_1.replace('\n', "\r"),
        VERSION_1.replace("extent: 16", "extent: '16'").replace("[0, 8]", "[\"0\", 8]"),
        VERSION_1.trim_end().into(),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(parse(&bytes).unwrap(), clean);
    }
    for empty in ["", "\n", "# nothing\n", "---\n[]\n...\n", "---\n...\n"] {
        assert_eq!(parse(empty.as_bytes()).unwrap(), Catalog::default());
    }
}

#[test]
fn a_damaged_file_is_named_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("types.yaml");
    let cases = [
        (VERSION_1[..VERSION_1.rfind("- id").unwrap()].into(), "has 2 of the 3 entries"),
        (VERSION_1[..VERSION_1.len() - 4].into(), "not a list of types"),
        (VERSION_1.replace("format 1", "format 2"), "has format 2"),
        (VERSION_1.replace("extent", "extend"), "unknown key `extend` (did you mean `extent`?)"),
        (TYPEART_1_9.replace("257", "256"), "contains itself"),
        (TYPEART_1_9.replace("258", "257"), "repeats the id"),
        (TYPEART_1_9.replace("258", "12"), "below 256"),
        (TYPEART_1_9.replace("[ 3, 2, 1 ]", "[ 3 ]"), "not its `member_count`"),
        (TYPEART_1_9.replace("56 ]", "99 ]"), "beyond its `extent`"),
        (
            TYPEART_1_9.replace("258", &id_of(&Catalog::of(&[numbered(1)]), &numbered(1)).to_string()),
            "belongs to another type",
        ),
        ("[".repeat(100_000), "nested deeper"),
        (" ".repeat(types_file::MAX_BYTES + 1), "larger than"),
        (TYPEART_1_9.replace("64", "-64"), "\"-64\", expected a whole number in range"),
        ("just text".into(), "not a list of types"),
    ];
    for (text, expected) in cases {
        fs::write(&path, &text).unwrap();
        let message = types_file::merge(&path, &[numbered(1)]).unwrap_err().to_string();
        assert!(message.contains(expected) && message.contains("types.yaml"), "{message}");
        assert!(fs::read(&path).unwrap() == text.as_bytes(), "{expected}");
    }
}

#[test]
fn version_1_of_an_expectation_is_read() {
    use typeart_layout::expectation::{Expectation, HEADER_BYTES};
    let (function, argument, element) = ("cblas_dscal".into(), "x".into(), Scalar::Real(Real::Double).into());
    let expected = Expectation { function, argument, is_written: true, language: Language::Cxx, element };
    let mut sample = include_bytes!("samples/expectation-1.bin")[HEADER_BYTES..].to_vec();
    assert_eq!(Expectation::decode(&sample), Some(expected));
    sample[0] = 2;
    assert_eq!(Expectation::decode(&sample), None);
}
