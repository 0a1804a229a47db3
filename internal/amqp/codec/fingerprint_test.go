package codec

import "testing"

func TestAFingerprintIgnoresWhatTheBrokerChanges(t *testing.T) {
	fingerprint := func(body string, headers ...Entry) uint64 {
		table := Table(nil).With(headers...)
		properties := append([]byte{hasHeaders >> 8, 0, 0, 0, 0, byte(len(table))}, table...)
		return Fingerprint(ContentHeader{BodySize: uint64(len(body)), Properties: properties}, []byte(body))
	}
	task := Entry{Name: "task", Value: StringValue("resize")}
	user := Entry{Name: "user", Value: StringValue("7")}
	returns := Entry{Name: "x-delivery-count", Value: Int32Value(3)}

	original := fingerprint("job-1", task, user)
	if fingerprint("job-1", returns, user, task) != original {
		t.Error("a redelivery has another fingerprint")
	}
	if fingerprint("job-2", task, user) == original || fingerprint("job-1", task) == original {
		t.Error("another message has the same fingerprint")
	}
}
