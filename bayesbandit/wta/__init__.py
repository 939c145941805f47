"""Learn willingness-to-accept curves from past waves."""
