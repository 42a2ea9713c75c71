//! Cabling plans as `.xlsx` workbooks.

use std::io::{Cursor, Write};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::plans::HEADINGS;
use crate::{assert_fails, cables, clean, error_of, load};

pub fn archive(parts: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in parts {
        zip.start_file(
            name,
            SimpleFileOptions::default().compression_level(Some(1)),
        )
        .unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn row(cells: &str) -> String {
    let cell = |text| format!("<c t=\"inlineStr\"><is><t>{text}</t></is></c>");
    format!(
        "<row>{}</row>",
        cells.split(',').map(cell).collect::<String>()
    )
}

/// A workbook whose first sheet has these `rows`, and whose others are empty. Its parts are padded
/// to `size` in all.
pub fn workbook(rows: &str, sheets: usize, size: usize) -> Vec<u8> {
    let sheet = |index| {
        format!(
            "<sheet name=\"S{index}\" r:id=\"r{}\"/>",
            usize::min(index, 1)
        )
    };
    let book = format!(
        "<workbook><sheets>{}</sheets></workbook>",
        (0..sheets).map(sheet).collect::<String>()
    );
    let link = |id, kind, target| {
        format!(
            "<Relationship Id=\"{id}\" Type=\"http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}\" Target=\"{target}\"/>"
        )
    };
    let root = format!(
        "<Relationships>{}</Relationships>",
        link("w", "officeDocument", "xl/workbook.xml")
    );
    let links = format!(
        "<Relationships>{}{}</Relationships>",
        link("r0", "worksheet", "worksheets/0.xml"),
        link("r1", "worksheet", "worksheets/1.xml")
    );
    let [first, other] =
        [rows, ""].map(|rows| format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"));
    let mut parts = vec![
        ("_rels/.rels", root.as_bytes()),
        ("xl/workbook.xml", book.as_bytes()),
        ("xl/_rels/workbook.xml.rels", links.as_bytes()),
        ("xl/worksheets/0.xml", first.as_bytes()),
        ("xl/worksheets/1.xml", other.as_bytes()),
    ];
    let padding = vec![0; size.saturating_sub(parts.iter().map(|it| it.1.len()).sum())];
    parts.push(("padding", &padding));
    archive(&parts)
}

/// The file was written by openpyxl.
#[test]
fn every_visible_sheet_with_headings_is_read() {
    let loaded = load(include_bytes!("plan.xlsx"));
    let (fabric, cables) = (&loaded.topology, cables(&loaded.topology));
    assert_eq!(cables.len(), 5);
    assert_eq!(
        [&cables[0], &cables[1]],
        ["<leaf-a>[1] oak HCA-1[1]", "<leaf-a>[34] <leaf-b>[34]"]
    );
    assert_eq!(
        fabric.location(fabric.find("leaf-b").unwrap()),
        Some("rack R2, unit 40")
    );
    let warnings = Vec::from_iter(loaded.warnings.iter().map(|it| it.cause()));
    let expected = [
        "left out the sheet `Notes`, which has no headings of cables",
        "left out the sheet `Old`, which is hidden",
    ];
    assert_eq!(warnings, expected);
}

#[test]
fn a_cell_in_the_far_corner_costs_nothing() {
    let corner = "<row r=\"1048576\"><c r=\"XFD1048576\"><v>1</v></c></row>";
    let rows = row(HEADINGS) + &row("oak,1,leaf,3") + corner;
    assert_eq!(cables(&clean(workbook(&rows, 1, 0))), ["<leaf>[3] oak[1]"]);
}

#[test]
fn a_bad_workbook_gets_the_cause() {
    let rows = row(HEADINGS) + &row("oak,1,leaf,3") + &row("elm,1,leaf,3");
    let twice =
        "f:3: in sheet `S0`, port 3 of `leaf` is used twice: here, and in row 2 of sheet `S0`";
    assert_fails(workbook(&rows, 1, 0), twice);
    assert_fails(
        workbook(&row("a,b,c,d"), 1, 0),
        "f: no sheet has headings such as",
    );
    assert_fails(&workbook(&rows, 1, 0)[..300], "f: the workbook is damaged");
    assert!(error_of(archive(&[("content.xml", b"")])).contains("save it as .xlsx"));
    assert!(error_of(archive(&[("ibdiagnet2.lst", b"")])).contains("zip archive; unpack it"));
}
