import io
import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from erstwhile.decoding import decode
from erstwhile.era.dates import OPEN

GUTENBERG = """The Project Gutenberg eBook of The Mill

Title: The Mill
       and the Weir
Author: Ann Miller
Release Date: May 1, 2004 [EBook #1850]
Language: English
{}
*** START OF THE PROJECT GUTENBERG EBOOK THE MILL ***

The wheel turned.
"""
RDF = """<rdf:RDF xmlns:rdf="r" xmlns:d="d" xmlns:p="p"><p:ebook rdf:about="ebooks/1850">
<d:issued>2004-05-01</d:issued><d:subject><rdf:value>Mills</rdf:value></d:subject>
<d:creator><p:agent><p:name>Miller, Ann</p:name><p:deathdate>1870</p:deathdate></p:agent></d:creator>
{}</p:ebook></rdf:RDF>"""
TEI = """<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader><fileDesc>
<titleStmt><title>The Mill</title></titleStmt>
<publicationStmt><date>2003-07</date></publicationStmt><sourceDesc><biblFull><publicationStmt>
<date>1706 [1705]</date></publicationStmt><notesStmt><note>Filmed <date>1982</date></note></notesStmt>
</biblFull></sourceDesc></fileDesc></teiHeader><text><body><pb/><div><head>ACT <hi>I.</hi></head>
<stage>Enter <hi>Ann.</hi> </stage>
<sp><speaker>Ann. </speaker>
  <l>CErtainly the wh<gap extent="1 letter"><desc>•</desc>
     </gap>el<note place="margin">A note.</note> is tur<g ref="char:EOLhyphen"/>
     ning,</l>
  <l>And <choice><orig>vp</orig><reg>up</reg></choice> it go<pb/>es.</l></sp>
<p>So<gap extent="1 page"><desc>〈1 page duplicate〉</desc></gap>ends.<fw>Catchword</fw></p>
</div></body></text></TEI>"""
ALTO = """<alto xmlns="{}"><Description><processingDateTime>2019-03-27</processingDateTime></Description>
<Layout><Page>
<TopMargin><TextBlock><TextLine><String CONTENT="22"/></TextLine></TextBlock></TopMargin>
<PrintSpace><TextBlock>
<TextLine><String CONTENT="{}" WC="1"/><String CONTENT="tur" SUBS_TYPE="HypPart1" SUBS_CONTENT="turned"/>
<HYP CONTENT="-"/></TextLine><TextLine><String CONTENT="ned" SUBS_TYPE="HypPart2" SUBS_CONTENT="turned"/>
<String CONTENT="slow" WC="0.5"/><HYP CONTENT="-"/></TextLine>
</TextBlock></PrintSpace></Page></Layout></alto>"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_encodings(reading, folder, encoding):
    assert reading(folder({"a.txt": "Zoöl £5\r\nÆsop".encode(encoding)})).only.text == "Zoöl £5\nÆsop"


def test_a_few_bad_bytes_spoil_nothing_else(reading, folder):
    assert reading(folder({"a.txt": "Zoöl ſ ".encode() + b"\x93caf\xe9\x81"})).only.text == "Zoöl ſ “café"


def test_another_encoding_can_be_named(reading, folder):
    assert reading(folder({"a.txt": "мир".encode("cp1251")}), encoding="cp1251").only.text == "мир"


@given(st.binary())
def test_any_bytes_decode_to_valid_text(data):
    assert b"\r" not in decode(data).encode()


def test_gutenberg_gives_its_header_but_neither_release_nor_number_as_a_year(reading, folder):
    result = reading(folder({"1850.txt": GUTENBERG.format("")}))
    book = result.only
    assert (book.title, book.author, book.language) == ("The Mill and the Weir", "Ann Miller", "en")
    assert (book.identifiers, result.year, book.text) == (["gutenberg:1850"], None, GUTENBERG.format(""))
    assert (
        reading(folder({"1850.txt": GUTENBERG.format("Original publication: York: Hale, 1912")})).year == 1912
    )


def test_a_gutenberg_book_that_is_still_in_copyright_is_as_late_as_that(reading, folder):
    notice = "** This is a COPYRIGHTED Project Gutenberg eBook **\nCopyright (C) 2002 by A. Translator"
    assert reading(folder({"mill_1850.txt": GUTENBERG.format(notice)})).year == 2002


@pytest.mark.parametrize(
    ("more", "year"),
    [
        ("", 1870),
        ("<p:trl><p:agent><p:name>T</p:name><p:deathdate>1950</p:deathdate></p:agent></p:trl>", 1950),
        ("<p:ill><p:agent><p:name>I</p:name><p:deathdate>1950</p:deathdate></p:agent></p:ill>", 1870),
        ("<p:edt><p:agent><p:name>Nobody knows</p:name></p:agent></p:edt>", None),
        ("<p:marc260>$aYork :$bHale, $c1861.</p:marc260>", 1861),
    ],
)
def test_gutenberg_rdf(reading, folder, more, year):
    result = reading(folder({"1850-0.txt": GUTENBERG.format(""), "rdf/pg1850.rdf": RDF.format(more)}))
    assert (result.year, result.only.subject) == (year, "Mills")


def test_gutenberg_catalogue(reading, folder):
    authors = "Miller, Ann, 1800-1870; Homer, 751? BCE-651? BCE; Hale, Tom, 1840-1901? [Editor]"
    catalogue = f'Text#,Type,Issued,Title,Language,Authors\n1850,Text,2004-05-01,"The\nMill",en,"{authors}"\n'
    result = reading(folder({"pg1850.txt": GUTENBERG.format(""), "pg_catalog.csv": catalogue}))
    assert (result.year, result.only.title) == (1901, "The Mill")


@pytest.mark.parametrize(
    "top", ["---\ntitle: 'Mill'\nyear: 1850\n---\n", "# Mill\n\n**Year:** 1850  \n\n---\n"]
)
def test_front_matter_is_read_and_removed(reading, folder, top):
    result = reading(folder({"a.md": top + "The wheel."}))
    assert (result.only.title, result.year, result.only.text) == ("Mill", 1850, "The wheel.")


def test_the_day_on_which_a_note_was_made_yields_to_a_manifest(reading, folder):
    files = {"a.md": "---\ndate: 2021-05-01\n---\nText.", "manifest.csv": "file,year\na.md,1850"}
    assert reading(folder(files)).year == 1850


def test_hathitrust_page_marks_become_page_breaks(reading, folder):
    document = reading(folder({"a.txt": "## p. (#7) ####\nOne\n## p. 2 (#8) ####\nTwo"})).only
    assert (document.text, document.first_page) == ("One\n\fTwo", 7)


def test_clmet(reading, folder):
    header = "<id>7</id>\n<year>1898-1901</year>\n<author>X</author>\n<downloaded>2012</downloaded>\n"
    result = reading(
        folder({"CLMET3_1_3_7.txt": header + "<text>\n<p>It 's old , Ann .\n<page/>Go !</p></text>"})
    )
    assert (result.year, result.only.author, result.only.text) == (1901, None, "It's old, Ann. Go!")


def test_tei_is_markdown_dated_by_its_printing(reading, folder):
    result = reading(folder({"a.xml": TEI}))
    speech = "**Ann.** Certainly the whel is turning,\nAnd vp it goes."
    assert result.only.text == f"## ACT I.\n\n[Enter Ann.]\n\n{speech}\n\n\fA note.\n\nSo ends."
    assert result.year == 1706


@pytest.mark.parametrize("namespace", ["http://www.loc.gov/standards/alto/ns-v4#", ""])
def test_alto_is_never_dated_by_its_ocr_run(reading, folder, namespace):
    result = reading(folder({"a.xml": ALTO.format(namespace, "It")}))
    assert (result.only.text, result.only.ocr_score, result.year) == ("It turned\nslow-\n", 0.75, None)


def test_alto_pages_join_under_their_mets(reading, folder):
    mets = '<mets CREATEDATE="2019-08-09"><mods><dateIssued>1879 [1878]</dateIssued></mods></mets>'
    pages = {f"ALTO/book_{n}.xml": ALTO.format("", f"Page{n}") for n in (2, 10, 1)}
    result = reading(folder(pages | {"book_metadata.xml": mets}))
    assert [page.split()[0] for page in result.only.text.split("\f")] == ["Page1", "Page2", "Page10"]
    assert result.year == 1879
    damaged = reading(folder({"ALTO/book_2.xml": "<alto><Lay"}))
    assert "book_2.xml, line 1: it is corrupt" in damaged.failures[0]
    assert damaged.documents[0].text.count("\f") == 2


def test_hocr(reading, folder):
    word = "<span class='ocrx_word' title='bbox 1 1 2 2; x_wconf {}'>{}</span>".format
    line = f"<span class='ocr_header'>{word(90, 'The')}{word(70, 'Mill')}</span>"
    page = f"<div class='ocr_page'><p>{line}</p></div>"
    document = reading(folder({"a.html": f"<html><body>{page}{page}</body></html>"})).only
    assert (document.text, document.ocr_score) == ("The Mill\n\fThe Mill\n", pytest.approx(0.8))


def test_html(reading, folder):
    header = GUTENBERG.format("").replace("\n       ", " ").replace("\n", "<br>")
    page = f"""<meta name="dcterms.issued" content="2004"><section id="pg-header">{header}</section>
    <script>no</script>
    <h2>One</h2><p><img alt="T">he <i>wheel</i>
    tur<span class="pagenum">[7]</span>ned.<div class="stanza"><div class="verse">Up,</div>
    <div class="verse">down.</div></div><table><tr><td>a<td>b</table>"""
    result = reading(folder({"a.html": page}))
    assert result.only.text == "## One\n\nThe wheel turned.\n\nUp,\ndown.\n\na | b"
    assert (result.only.identifiers, result.year) == (["gutenberg:1850"], None)


@pytest.mark.parametrize(("identifier", "year"), [("x", 1912), ("http://www.gutenberg.org/7", None)])
def test_epub_follows_its_spine(reading, folder, identifier, year):
    items = "".join(f'<item id="{n}" href="{n}%20.html" media-type="application/xhtml+xml"/>' for n in "ab")
    package = f"<metadata><identifier>{identifier}</identifier><date>1912</date></metadata>"
    package += f"<manifest>{items}</manifest>"
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as book:
        book.writestr("META-INF/container.xml", '<container><rootfile full-path="o/p.opf"/></container>')
        book.writestr(
            "o/p.opf", f'<package>{package}<spine><itemref idref="b"/><itemref idref="a"/></spine></package>'
        )
        book.writestr("o/a .html", '<html><head><title/></head><p><span class="pagenum"/>Second.</p></html>')
        book.writestr("o/b .html", "<p>First.</p>")
    result = reading(folder({"a.epub": buffer.getvalue()}))
    assert (result.only.text, result.year) == ("First.\n\nSecond.", year)


def pdf(*pages):
    from matplotlib import rc_context
    from matplotlib.backends.backend_pdf import PdfPages
    from matplotlib.figure import Figure

    with rc_context({"pdf.fonttype": 42}), PdfPages(buffer := io.BytesIO()) as file:
        for text in pages:
            figure = Figure()
            figure.text(0.1, 0.5, text)
            file.savefig(figure)
    return buffer.getvalue()


def test_pdf_text_layer(reading, folder):
    sound = pdf("THE MILL\nCopyright 1912", "The wheel tur-\nned.")
    result = reading(folder({"a.pdf": sound, "cut.pdf": sound[:300], "picture.pdf": pdf("")}))
    assert result.documents[0].text == "THE MILL\nCopyright 1912\n\fThe wheel tur-\nned.\n"
    assert result.years == {"a.pdf": 1912}
    assert "corrupt or truncated" in result.failures[0]
    assert "no text layer" in result.failures[1]


@pytest.mark.parametrize(
    ("fields", "front", "year"),
    [
        ({"date": "1850", "addeddate": "2006-03-08"}, "", 1850),
        ({"date": "1850", "volume": "2"}, "", 1850),
        ({"date": "1850", "volume": "v.66 (1915)"}, "", 1915),
        ({"date": "1850", "volume": "66"}, "", OPEN),
        ({"date": "1850", "volume": "66"}, "Established 1850\n\nLONDON\nHALE & CO.\n1915\n", 1915),
        ({"date": "1850", "volume": "66"}, "First published 1850\n", OPEN),
        ({"date": "1850", "title": "The Miller, volume 66 (1915)"}, "", 1915),
        ({"date": "1915-03-06", "volume": "66"}, "", 1915),
        ({"publicdate": "2006-03-08"}, "", None),
    ],
)
@pytest.mark.parametrize("companion", ["mill_meta.xml", "metadata.json"])
def test_internet_archive_records(reading, folder, fields, front, year, companion):
    fields = fields | {"identifier": "mill"}
    xml = (
        "<metadata>" + "".join(f"<{name}>{value}</{name}>" for name, value in fields.items()) + "</metadata>"
    )
    described = json.dumps({"metadata": fields, "files": [{"name": "mill_djvu.txt"}]})
    result = reading(
        folder({"mill_djvu.txt": front + "Text.", companion: xml if "xml" in companion else described})
    )
    assert (result.year, result.only.identifiers) == (year, ["archive:mill"])


def test_a_text_whose_record_is_damaged_is_not_admitted_without_it(reading, folder):
    result = reading(folder({"mill1850_djvu.txt": "Text.", "mill1850_meta.xml": "<metadata><date>19"}))
    assert not result.documents
    assert "mill1850_meta.xml, line 1: it is corrupt" in result.failures[0]


def test_metadata_under_any_name_never_becomes_text(reading, folder):
    files = {
        "a.xml": RDF.format(""),
        "b.xml": "<mets><name>N</name></mets>",
        "c.xml": "<metadata>M</metadata>",
    }
    assert (
        reading(
            folder(files | {"d.json": '{"metadata": {"text": "T"}, "files": []}', "e.txt": "E"})
        ).only.text
        == "E"
    )


@pytest.mark.parametrize("name", ["a.xml", "a.html"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_entities_are_refused(reading, folder, tmp_path, name, encoding):
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    declared = f'<!DOCTYPE TEI [<!ENTITY e0 SYSTEM "{tmp_path}/own.dat">{laughs}]>'
    result = reading(folder({name: f"{declared}<TEI><text><p>&e9;</p></text></TEI>".encode(encoding)}))
    assert not result.documents
    assert "declares XML entities" in result.failures[0]


def test_binary_data_and_broken_links_are_failures(reading, folder):
    root = folder({"a.txt": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"})
    (root / "b.txt").symlink_to(root / "absent")
    first, second = reading(root).failures
    assert "binary data" in first
    assert "cannot be opened" in second
