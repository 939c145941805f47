"""Decide a batch of offers.

Arrays that differ from study to study have a leading axis of studies, which comments on shapes
leave out: the field passes one study, and a plan a chunk of simulated ones. An "offer" is any of
`Study.all_offers`, first offers and then follow-ups. Money is in `MONEY_UNIT`s.
"""
