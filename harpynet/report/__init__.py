"""What the HTML pages and the SVG plots are built from."""
