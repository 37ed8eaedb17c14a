use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;

use crate::project::{PLAIN_ROW, check, check_with};

/// Built-in number formats, in the order of the style ids below, and one of our own.
const STYLES: &str = r#"<styleSheet><numFmts><numFmt numFmtId="164" formatCode="000"/></numFmts>
    <cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="22"/><xf numFmtId="20"/>
    <xf numFmtId="9"/><xf numFmtId="2"/><xf numFmtId="164"/></cellXfs></styleSheet>"#;
const GENERAL: u8 = 0;
const DATE: u8 = 1;
const DATE_AND_TIME: u8 = 2;
const TIME: u8 = 3;
const PERCENT: u8 = 4;
const TWO_DECIMALS: u8 = 5;
const THREE_DIGITS: u8 = 6;

/// The least that makes a workbook, from each sheet's name and XML.
fn workbook(sheets: &[(&str, &str)]) -> Vec<u8> {
    const KINDS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |path: &str, xml: &str| {
        zip.start_file(path, SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    };
    let link = |id: &str, kind: &str, target: &str| {
        format!(r#"<Relationship Id="{id}" Type="{KINDS}/{kind}" Target="{target}"/>"#)
    };
    let (mut entries, mut links) = (String::new(), String::new());
    for (name, xml) in sheets {
        entries += &format!(r#"<sheet name="{name}" r:id="{name}"/>"#);
        links += &link(name, "worksheet", &format!("worksheets/{name}.xml"));
        add(&format!("xl/worksheets/{name}.xml"), &format!("<worksheet>{xml}</worksheet>"));
    }
    let root = link("root", "officeDocument", "xl/workbook.xml");
    add("_rels/.rels", &format!("<Relationships>{root}</Relationships>"));
    add("xl/_rels/workbook.xml.rels", &format!("<Relationships>{links}</Relationships>"));
    add(
        "xl/workbook.xml",
        &format!(r#"<workbook xmlns:r="{KINDS}"><sheets>{entries}</sheets></workbook>"#),
    );
    add("xl/styles.xml", STYLES);
    zip.finish().unwrap().into_inner()
}

fn text(at: &str, text: &str) -> String {
    format!(r#"<c r="{at}" t="inlineStr"><is><t>{text}</t></is></c>"#)
}

/// A header and the input `a`, then `cells`.
fn sheet(cells: &str) -> String {
    let start = [text("A1", "input"), text("B1", "expected"), text("A2", "a")].concat();
    format!("<sheetData><row>{start}{cells}</row></sheetData>")
}

#[test]
fn cells_read_as_people_see_them() {
    let cases = [
        (GENERAL, "18", "18"),
        (GENERAL, "0.30000000000000004", "0.3"),
        (DATE, "45323", "2024-02-01"),
        (DATE_AND_TIME, "45323.5625", "2024-02-01 13:30"),
        (TIME, "0.395833333333333", "09:30"),
        (PERCENT, "0.07", "7%"),
        (TWO_DECIMALS, "1.1", "1.10"),
        (TWO_DECIMALS, "0.125", "0.13"),
        (THREE_DIGITS, "7", "007"),
    ];
    for (style, stored, shown) in cases {
        let sheet = sheet(&format!(r#"<c r="B2" s="{style}"><v>{stored}</v></c>"#));
        check("t.xlsx", workbook(&[("S", &sheet)]), &[&format!("row 2: a => {shown}")]);
    }
}

#[test]
fn a_far_off_cell_is_ignored() {
    let sheet = sheet(&(text("B2", "1") + &text("XFD1048576", "stray")));
    check("t.xlsx", workbook(&[("S", &sheet)]), &["row 2: a => 1"]);
}

#[test]
fn a_merged_cell_speaks_for_each_of_its_rows() {
    let merges = r#"<mergeCells><mergeCell ref="B2:B3"/></mergeCells>"#;
    let sheet = sheet(&(text("B2", "1") + &text("A3", "b"))) + merges;
    check("t.xlsx", workbook(&[("S", &sheet)]), &["row 2: a => 1", "row 3: b => 1"]);
}

#[test]
fn the_sheet_is_found_or_chosen() {
    let notes = format!("<sheetData><row>{}</row></sheetData>", text("A1", "Read me"));
    let (one, two) = (sheet(&text("B2", "1")), sheet(&text("B2", "2")));
    check("t.xlsx", workbook(&[("Notes", &notes), ("One", &one)]), &["sheet `One` row 2: a => 1"]);

    let both = workbook(&[("One", &one), ("Two", &two)]);
    check("t.xlsx", &both, &["error: t.xlsx has several sheets", "`One` and `Two`"]);
    check_with("sheet = 'two'", PLAIN_ROW, "t.xlsx", &both, &["sheet `Two` row 2: a => 2"]);
    let missing = ["error: t.xlsx: there is no sheet `Twoo`", "hint: set `sheet = \"Two\"`"];
    check_with("sheet = 'Twoo'", PLAIN_ROW, "t.xlsx", &both, &missing);
}

#[test]
fn faulty_workbooks_are_refused() {
    let sheet = sheet(r#"<c r="B2" t="e"><v>#N/A</v></c>"#);
    let failed = ["error: t.xlsx row 2: the formula under `expected` gives an error"];
    check("t.xlsx", workbook(&[("S", &sheet)]), &failed);
    check("t.xlsx", "input,expected\na,1", &["error: t.xlsx: not a readable workbook"]);
}
