"""What the analyses of typicality ratings and of arguments share."""
