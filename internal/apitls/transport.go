package apitls

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"

	"github.com/respawn/respawn/sandbox"
)

// Transport calls a worker. It gives a code to each failure of TLS that no waiting would mend, so that callers do not
// take it for an outage.
type Transport struct{ *http.Transport }

// RoundTrip implements [http.RoundTripper].
func (t Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	address := request.URL.Host
	response, err := t.Transport.RoundTrip(request)
	if err != nil {
		return nil, explain(err, address)
	}
	// A worker speaks HTTP/1.0 only in the fixed answer that Go has for a request in the clear.
	if request.URL.Scheme == "http" && response.StatusCode == http.StatusBadRequest && !response.ProtoAtLeast(1, 1) {
		_ = response.Body.Close()
		return nil, sandbox.CodeInvalid.Errorf("the worker at %s serves TLS, so its URL is https://%[1]s", address)
	}
	return response, nil
}

func explain(err error, address string) error {
	header, isNotTLS := errors.AsType[tls.RecordHeaderError](err)
	if isNotTLS && string(header.RecordHeader[:]) == "HTTP/" {
		return sandbox.CodeInvalid.Errorf(
			"the worker at %s serves no TLS: start it with --tls-cert and --tls-key, or use http://%[1]s", address)
	}
	unverified, isUnverified := errors.AsType[*tls.CertificateVerificationError](err)
	if !isUnverified {
		return err
	}
	return sandbox.CodeDenied.Errorf(
		"the certificate of the worker at %s is not trusted (%v); %s", address, unverified.Err, remedy(unverified))
}

func remedy(unverified error) string {
	if _, isForAnother := errors.AsType[x509.HostnameError](unverified); isForAnother {
		return "use one of its names in the worker's URL"
	}
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](unverified)
	if isInvalid && invalid.Reason == x509.Expired {
		return "renew it, or set this machine's clock"
	}
	return "if its authority is a private one, set " + CAFileVariable + " to the path of that one's certificate"
}
