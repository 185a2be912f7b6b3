"""Writers that export results as CSV, Parquet, OMOP and FHIR."""
