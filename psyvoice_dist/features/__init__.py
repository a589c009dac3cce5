"""A vector of numbers for each token: its Burg spectrum, or its MFCCs."""
