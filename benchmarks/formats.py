"""Measure each reader's CPU time per note, relative to tagging, and on 1 MB and 10 MB inputs."""

import base64
import csv
import html
import io
import json
import random
import sys
from itertools import cycle, islice

import docx
import pyarrow
import pyarrow.parquet
from PIL import Image

import chartstream
from benchmarks.harness import measure_cpu_seconds, print_table, read_public_records
from chartstream.readers import sandbox
from chartstream.readers.decoding import open_bytes
from chartstream.readers.dispatch import read_file
from chartstream.records.notes import Note
from chartstream.records.revisions import MonotonicClock
from tests.readers.binary_samples import build_split_csv, build_xlsx, create_pdf, save_to_bytes

TIME = "2024-03-05T14:30:00Z"
MEGABYTE = 1_000_000

# A note has at most a million characters, so large documents are padded, as real ones are, with coded
# entries or pictures.
CDA_ENTRIES = '<entry><observation classCode="OBS"><code code="1"/></observation></entry>' * 500
HTML_PICTURE = f'<img src="data:image/png;base64,{"A" * 36_000}">'
RTF_PICTURE = "{\\pict\\pngblip " + ("0" * 120 + "\n") * 300 + "}"


def encode_json(texts):
    return "".join(json.dumps({"id": n, "text": text, "time": TIME}) + "\n" for n, text in enumerate(texts))


def encode_csv(texts):
    table = io.StringIO()
    csv.writer(table).writerows([("id", "text", "time"), *((n, text, TIME) for n, text in enumerate(texts))])
    return table.getvalue()


def encode_parquet(texts):
    file = io.BytesIO()
    table = pyarrow.table({"id": range(len(texts)), "text": texts})
    pyarrow.parquet.write_table(table, file, compression="none", use_dictionary=False)
    return file.getvalue()


def encode_hl7(texts):
    return "".join(
        build_mdm(("TX", line) for line in wrap_lines(text.replace("|", "\\F\\"))) for text in texts
    )


def encode_fhir(texts):
    return "".join(map(build_document_reference, texts))


def encode_cda(texts):
    narratives = (f"<title>Note</title><text>{wrap_in_tags(text, 'paragraph')}</text>" for text in texts)
    sections = "".join(
        f"<component><section>{item}{CDA_ENTRIES}</section></component>" for item in narratives
    )
    body = f"<component><structuredBody>{sections}</structuredBody></component>"
    return f'<ClinicalDocument xmlns="urn:hl7-org:v3"><id root="1.2"/>{body}</ClinicalDocument>'


def encode_html(texts):
    return (
        "<html><body>" + "".join(wrap_in_tags(text, "p") + HTML_PICTURE for text in texts) + "</body></html>"
    )


def encode_rtf(texts):
    pages = (
        "".join(f"{{\\f0\\fs20 {line}}}\\par\n" for line in wrap_lines(text)) + RTF_PICTURE for text in texts
    )
    return "{\\rtf1\\ansi{\\fonttbl{\\f0 Arial;}}" + "".join(pages) + "}"


def build_noise_image(seed):
    """Return an incompressible PNG of about 36 KB."""
    Image.frombytes("L", (190, 190), random.Random(seed).randbytes(190 * 190)).save(
        file := io.BytesIO(), "PNG"
    )
    return file


def encode_pdf(texts):
    pdf = create_pdf()
    for index, text in enumerate(texts):
        for line in wrap_lines(text.encode("cp1252", "replace").decode("cp1252")):
            pdf.cell(h=5, w=0, text=line, new_x="LMARGIN", new_y="NEXT")
        pdf.image(build_noise_image(index), w=20)
    return bytes(pdf.output())


def encode_docx(texts):
    document = docx.Document()
    end = document.add_paragraph()
    for index, text in enumerate(texts):
        for line in text.splitlines():
            end.insert_paragraph_before(line)
        end.insert_paragraph_before().add_run().add_picture(build_noise_image(index))
    return save_to_bytes(document)


def encode_xlsx(texts):
    # Distinct cells, because a workbook stores a repeated string once.
    return build_xlsx([("id", "text"), *((index, f"{index} {text}") for index, text in enumerate(texts))])


def build_mdm(observations):
    header = "MSH|^~\\&|EMR||||20240305143000||MDM^T02|1|P|2.5.1\rPID|1||P7\rTXA|1|PN||20240305||||||||D1\r"
    return header + "".join(
        f"OBX|1|{value_type}|NOTE||{value}||||||F\r" for value_type, value in observations
    )


def build_document_reference(content):
    resource = {"resourceType": "DocumentReference", "id": "d1", "date": TIME}
    return json.dumps(resource | {"content": [{"attachment": {"data": encode_base64(content)}}]}) + "\n"


def encode_base64(text):
    return base64.b64encode(text.encode()).decode()


def wrap_in_tags(text, tag):
    return "".join(f"<{tag}>{html.escape(line)}</{tag}>" for line in wrap_lines(text))


def wrap_lines(text):
    """Wrap at 80 characters, as transcription systems do, which increases the number of fragments to join."""
    return [line[start : start + 80] for line in text.splitlines() for start in range(0, len(line) + 1, 80)]


ENCODERS = {
    "JSON Lines": encode_json,
    "CSV": encode_csv,
    "CSV, a note over many rows": build_split_csv,
    "Parquet": encode_parquet,
    "XLSX": encode_xlsx,
    "PDF, with a picture": encode_pdf,
    "DOCX, with a picture": encode_docx,
    "HL7 v2, an OBX a line": encode_hl7,
    "FHIR NDJSON": encode_fhir,
    "CDA, with coded entries": encode_cda,
    "HTML, with a picture": encode_html,
    "RTF, with a picture": encode_rtf,
    "HL7 v2, that RTF attached": lambda texts: build_mdm(
        [("ED", f"^text^rtf^Base64^{encode_base64(encode_rtf(texts))}")]
    ),
    "FHIR, that CDA attached": lambda texts: build_document_reference(encode_cda(texts)),
}


def to_bytes(content):
    return content if isinstance(content, bytes) else content.encode()


def measure_read_seconds(contents):
    clock = MonotonicClock()

    def read_all():
        for content in contents:
            outcomes = [
                outcome for _, outcome in read_file(open_bytes(content), "input", clock.create_metadata)
            ]
            assert {type(outcome) for outcome in outcomes} == {Note}

    read_all()
    return min(measure_total_cpu_seconds(read_all) for _ in range(2))


def measure_total_cpu_seconds(function):
    """Return the CPU time of `function` in this process and in the parser subprocess."""

    def get_parser_seconds():
        return sandbox.run_parser("time:process_time", result_type=float, description="the clock")

    started = get_parser_seconds()
    return measure_cpu_seconds(function) + get_parser_seconds() - started


def build_input_of_size(write, texts, size):
    count = round(size * len(texts) / len(to_bytes(write(texts))))
    return to_bytes(write(list(islice(cycle(texts), count))))


def main(prefixes):
    """Measure the readers whose names start with one of `prefixes`, or all if there are none."""
    texts = [record["text"] for record in read_public_records()[::40]]
    pipeline = chartstream.load("en")
    tagging_seconds = min(measure_cpu_seconds(lambda: pipeline(texts)) for _ in range(2))

    rows = []
    for name, write in ENCODERS.items():
        if prefixes and not name.startswith(prefixes):
            continue
        read_seconds = measure_read_seconds([to_bytes(write([text])) for text in texts])
        files = (build_input_of_size(write, texts, size * MEGABYTE) for size in (1, 10))
        rates = [f"{measure_read_seconds([file]) * 1000 / (len(file) / MEGABYTE):.1f}" for file in files]
        rows.append(
            (name, f"{read_seconds / len(texts) * 1e6:.0f}", f"{tagging_seconds / read_seconds:.1f}×", *rates)
        )
    print(
        f"Tagging takes {tagging_seconds / len(texts) * 1e6:.0f} µs per note (MTSamples, n={len(texts)}).\n"
    )
    print_table(("Reader", "µs per note", "Faster than tagging", "ms/MB at 1 MB", "ms/MB at 10 MB"), rows)


if __name__ == "__main__":
    main(tuple(sys.argv[1:]))
