"""How small and how large a study may be. Each limit is checked before the work that it bounds."""

MIN_PATIENTS = 3  # one to hold out, and two to learn a difference from
MAX_PATIENTS = 10_000
MAX_RECORDINGS = 100_000
MAX_RECORDING_HOURS = 8
MIN_RATE_HZ, MAX_RATE_HZ = 8_000, 192_000
MAX_DOCUMENT_MB = 256  # an annotation or a table; for DOCX and XLSX, once unpacked
MAX_TABLE_CELLS = 50_000_000
