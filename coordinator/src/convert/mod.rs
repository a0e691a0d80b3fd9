//! Gives types to the text that the row path sends.
