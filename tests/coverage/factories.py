"""Synthetic notes on four subjects, for tests that need no public data."""

import json
from random import Random

from chartstream.records.notes import Note, Span

SUBJECTS = {
    "heart": "angina murmur stent troponin palpitations echocardiogram infarction metoprolol aortic stenosis "
    "arrhythmia fibrillation cardiomyopathy pacemaker warfarin coronary ventricular syncope bradycardia",
    "gut": "colitis diarrhea colonoscopy polyp nausea ileum mesalamine constipation gastritis reflux "
    "endoscopy ulcer hemorrhoids cirrhosis ascites jaundice pancreatitis dysphagia omeprazole duodenum",
    "eye": "cataract glaucoma retina cornea macular uveitis conjunctivitis vitreous diplopia keratitis "
    "intraocular timolol retinopathy myopia photophobia iris pupil strabismus ptosis blepharitis",
    "bone": "fracture femur arthroplasty meniscus osteoarthritis tendon ligament tibia splint dislocation "
    "bursitis patella humerus sprain osteoporosis arthroscopy scoliosis fibula cartilage synovitis",
}
TEMPLATES = (
    "The patient has {}.",
    "There is no {} today.",
    "We discussed {} again.",
    "History of {} was noted.",
    "She was seen for {}.",
    "He denies any {}.",
)


def generate_note(subject, index, sentences=12, **fields):
    random = Random(f"{subject}{index}")
    text, spans = "", []
    for word in random.choices(SUBJECTS[subject].split(), k=sentences):
        template = random.choice(TEMPLATES)
        start = len(text) + template.index("{")
        spans.append(Span(start, start + len(word), "diagnosis"))
        text += template.format(word) + " "
    return Note(**{"id": f"{subject}-{index}", "text": text, "entities": tuple(spans), **fields})


def generate_notes(subjects, count, start_index=0, **fields):
    """Generate `count` notes per subject, interleaving the subjects."""
    indexes = range(start_index, start_index + count)
    return [generate_note(subject, index, **fields) for index in indexes for subject in subjects]


def get_subject(note_id):
    return note_id.partition("-")[0]


def write_notes(path, notes):
    lines = [
        {"id": note.id, "text": note.text, "source": note.source, "doc_type": note.doc_type}
        | {"subject": get_subject(note.id)}
        | {
            "entities": [
                {"start": span.start, "end": span.end, "label": span.label} for span in note.entities
            ]
        }
        for note in notes
    ]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return str(path)
