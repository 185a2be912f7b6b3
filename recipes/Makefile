# The files that the recipes read from build/. From the repository root: make -f recipes/Makefile en
BIN := .venv/bin
DATA := ../shared/data
files = $(patsubst %,$(DATA)/%.jsonl.gz,$(1))

# A text that is named twice counts twice.
EN_TWICE := text/en_codiesp_mt $(patsubst %,ner/%/train,bc5cdr ncbi_disease chia maccrobat)
EN_NOTES := build/labels/unlabelled.jsonl build/labels/train.jsonl $(call files,notes/medec)
EN_TEXT := $(call files,text/en_pmc_rct text/en_medquad ner/medmentions/dev ner/medmentions/test \
	$(EN_TWICE) $(EN_TWICE)) build/synthetic.jsonl $(EN_NOTES) $(EN_NOTES) $(EN_NOTES)

.DELETE_ON_ERROR:
.PHONY: en es

en: build/en.vec build/assertions.jsonl build/terms/gazetteer.tsv
es: build/es.vec build/spanish_terms.tsv

build:
	mkdir build

# Chia has two blank notes, which `embed` reports and skips, exiting with status 1.
build/en.vec: build/labels/train.jsonl build/synthetic.jsonl
	$(BIN)/chartstream embed $(EN_TEXT) --epochs 4 --out $@ || test -s $@

build/es.vec: | build
	$(BIN)/chartstream embed $(call files,text/es_case_reports ner/spaccc/train) --min-count 2 --epochs 12 --out $@

build/labels/train.jsonl: $(wildcard labels/*/*.jsonl) | build
	$(BIN)/python -m labels.join $(DATA) build/labels

build/synthetic.jsonl: recipes/synthetic_notes.py recipes/note_templates.txt recipes/note_terms.tsv | build
	$(BIN)/python -m recipes.synthetic_notes $(DATA) recipes/note_templates.txt > $@

build/assertions.jsonl: recipes/synthetic_notes.py recipes/assertion_templates.txt recipes/note_terms.tsv | build
	$(BIN)/python -m recipes.synthetic_notes $(DATA) recipes/assertion_templates.txt > $@

build/terms/gazetteer.tsv: recipes/english_terms.py recipes/note_terms.tsv
	$(BIN)/python -m recipes.english_terms $(DATA) build/terms

build/spanish_terms.tsv: recipes/spanish_terms.py recipes/note_terms.tsv | build
	$(BIN)/python -m recipes.spanish_terms $(DATA) > $@
