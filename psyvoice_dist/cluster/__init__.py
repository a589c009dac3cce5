"""The only package that imports Ray: connect, align, extract, fit, reduce."""
