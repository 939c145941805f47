"""Invented exports, and their outcomes."""

QUALTRICS = """\
StartDate,EndDate,Status,Progress,Finished,ResponseId,ExternalReference,Consent
Start Date,End Date,Response Type,Progress,Finished,Response ID,External Data Reference,Agree?
"{""ImportId"":""startDate""}","{""ImportId"":""endDate"",""timeZone"":""America/Denver""}",,,,,,
2027-01-05 10:00:00,2027-01-05 23:00:00,0,100,1,R_1,c1,Yes
2027-01-05 10:00:00,2027-01-05 10:00:00,8,100,1,R_2,c2,Yes
2027-01-05 10:00:00,2027-01-05 10:00:00,0,0,0,R_3,c3,
2027-01-05 10:00:00,2027-01-05 10:00:00,16,70,0,R_4,c4,Yes
2027-01-05 10:00:00,2027-01-05 10:00:00,40,100,1,R_5,c5,Yes
2027-01-05 10:00:00,2027-01-05 10:00:00,4,100,1,R_6,c6,No
"""
IN_QUALTRICS = {"c1": "complete", "c3": "refusal", "c4": "partial", "c6": "complete"}
NUMBERED = list("123456")
DONE = "complete"
