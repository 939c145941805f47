"""Which of a frame's columns say how to reach someone, going by their headers."""

import re

from bayesbandit._util.names import fold

# What each column holds, by its header without spaces, punctuation or a trailing number.
_HEADERS = {
    "first name": "firstname givenname forename fname vorname prénom prenom nombre",
    "last name": "lastname surname familyname lname nachname nom apellido apellidos",
    "name": "name fullname contactname respondentname recipientname",
    "email": "email emailaddress contactemail recipientemail courriel correo "
    "emailadresse adresseemail correoelectrónico",
    "paypal": "paypal paypalemail paypaladdress paypalaccount",
    "phone": "phone phonenumber telephone telephonenumber tel mobile mobilenumber mobilephone "
    "cell cellphone homephone telefon téléphone teléfono",
    "street": "address addressline streetaddress mailingaddress postaladdress street "
    "housenumber apartment adresse anschrift strasse hausnummer dirección",
    "account": "prolificid prolificpid workerid",
    "place": "city town state province zip zipcode postcode postalcode country plz ort ville",
    "greeting": "salutation middlename anrede",
}
_HOLDS = {header: kind for kind, headers in _HEADERS.items() for header in headers.split()}

# The details that tell one person from another: those spread over columns, and those in one each.
IN_SEVERAL_COLUMNS = {"name": ("first name", "last name", "name"), "address": ("street",)}
IN_ONE_COLUMN = {
    "email": "e-mail address",
    "phone": "phone number",
    "paypal": "PayPal address",
    "account": "account",
}


def what_it_holds(header: str) -> str | None:
    """One of the kinds above; None for any other column, which may be private."""
    return _HOLDS.get(re.sub(r"[\W_]+|\d$", "", fold(header)))
