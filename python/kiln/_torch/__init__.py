"""The back end of torch.compile. PyTorch finds `backend` through an entry point.

whole        keeps attention, the norms and others in one piece while PyTorch traces
table/       a row for each ATen operator, which writes it as Kiln's steps
translation  applies the rows to a traced graph
segments     cuts that graph around whatever PyTorch must run
launcher     prepares and launches one segment's plans
freezing     makes a segment's weights constants of its plans
export       writes a translated graph as a request, which folder then saves
"""

from kiln._torch.backend import backend

__all__ = ["backend"]
