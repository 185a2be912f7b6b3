"""HL7 v2 parsing, note extraction and acknowledgements."""
