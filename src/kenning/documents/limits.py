"""How much may be added at once. Each limit lies well above what users bring."""

MB = 1024 * 1024
MAX_FILE = 50 * MB
MAX_TEXT = 4 * 1024 * 1024
MAX_FILES = 100_000
MAX_PATH = 1024
MAX_UNPACKED = 2048 * MB
# Text deflates to a tenth or so. The format's own ceiling, which only bombs approach, is about 1,000.
MAX_INFLATION = 200
MAX_DOCX_XML = 32 * MB
MAX_READER_MEMORY = 2048 * MB
READ_SECONDS = 120

MAX_DOWNLOAD = 200 * MB
MAX_REDIRECTS = 10
CONNECT_SECONDS = 10
FETCH_SECONDS = 120
CLONE_SECONDS = 300
