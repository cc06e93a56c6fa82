"""Render results for the terminal, and as Markdown, HTML, JUnit, SVG and JSON."""
