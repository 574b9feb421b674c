"""Tools that check a port from TensorFlow 1, and TF1 reference models of the originals."""

from tf_tutorials.graph_era.checkpoint_import import import_checkpoint
from tf_tutorials.graph_era.comparison import Comparison, Difference, lockstep
from tf_tutorials.graph_era.port_check import check_port
from tf_tutorials.graph_era.report import PortReport

__all__ = ["Comparison", "Difference", "PortReport", "check_port", "import_checkpoint", "lockstep"]
