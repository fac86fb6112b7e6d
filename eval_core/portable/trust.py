"""The variables by which clients are told what certificates to trust."""

# Each replaces a client's own roots. Node's alone adds to them.
BUNDLE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
# requests lets this one override a session's own `verify`, so it is set only for an agent that proves to need it.
REQUESTS_BUNDLE = "REQUESTS_CA_BUNDLE"
