"""What the commands run: a request, folder runs, the ledger and workers."""

from .look import Look
from .workers import Workers, ahead, threaded
