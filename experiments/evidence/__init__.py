"""How the studies are judged, and the tables of their pages."""
