"""What the commands run: a request, folder runs, the ledger and workers."""

from .folder import run_folder
from .gallery import gallery_of
from .look import Look
from .naming import default_folder, output_suffix, sibling, single_output
from .perform import run_single
from .plan import Plan, files_in, looks_of, plan_folder
from .report import report_of, summary_of
from .request import ClipTools, Input, Outcome, Request
from .sets import fitted_to
from .sheet import sheet_of, variations
from .threads import ahead, on_half_the_cores, threaded
from .workers import Workers
