package opensearch

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"math"

	"github.com/tidwall/gjson"
)

const payloadField = "lotus"

// The scripts never change, so each is compiled once. Field names are passed as parameters.
const (
	// payloadScript returns a document's sketch if that is current, and else "=" and
	// its vector's bytes, which are far quicker to write and to read than numbers in JSON.
	payloadScript = currentSketchScript + `
def field = doc[params.vector];
if (field.size() == 0) return null;
float[] vector = field.value;
String sketch = getCurrentSketch(doc, params, vector);
if (sketch != null) return sketch;
byte[] bytes = new byte[4 * vector.length];
for (int i = 0; i < bytes.length; i++) {
  bytes[i] = (byte) (Float.floatToRawIntBits(vector[i / 4]) >> 8 * (i % 4));
}
return '=' + Base64.getEncoder().withoutPadding().encodeToString(bytes);`

	// outdatedScript matches documents that have a vector and no current sketch.
	outdatedScript = currentSketchScript + `
def field = doc[params.vector];
return field.size() > 0 && getCurrentSketch(doc, params, field.value) == null ? 1 : 0;`

	// cosineScript gives the score that an index has from 2.19 on.
	cosineScript = `Math.max(0, (1 + cosineSimilarity(params.query, doc[params.vector])) / 2)`

	// outsideScript matches documents that are outside all the balls. It stops summing
	// as soon as the distance exceeds a ball's radius, which is early.
	outsideScript = `
def field = doc[params.vector];
if (field.size() == 0) return 1;
float[] vector = field.value;
double factor = 1;
if (params.cosine) {
  double norm = 0;
  for (int i = 0; i < vector.length; i++) norm += vector[i] * vector[i];
  factor = 1 / Math.sqrt(2 * norm);
}
for (int ball = 0; ball < params.centers.size(); ball++) {
  List center = params.centers.get(ball);
  double sum = 0, radius = ((Number) params.radii.get(ball)).doubleValue();
  for (int i = 0; i < vector.length && sum < radius; i++) {
    double difference = factor * vector[i] - ((Number) center.get(i)).doubleValue();
    sum += difference * difference;
  }
  if (sum < radius) return 0;
}
return 1;`
)

func newScript(source string, params object) object {
	return object{"script": object{"source": source, "params": params}}
}

// newScriptFilter returns a filter for the documents to which a script gives 1. A plain
// script query would do, but only scripts that score may read vectors.
func newScriptFilter(source string, params object) object {
	query := newScript(source, params)
	query["query"], query["min_score"] = object{"match_all": object{}}, 1
	return object{"script_score": query}
}

func newExistsQuery(field string) object { return object{"exists": object{"field": field}} }

// newSearchRequest returns a request for n documents with their payloads.
func (l *layout) newSearchRequest(n int, vectors bool, query any) object {
	params := object{"vector": l.config.Vector}
	if !vectors {
		params = l.getSketchParameters()
	}
	return object{
		"size": n, "query": query, "_source": false, "track_total_hits": false,
		"script_fields": object{payloadField: newScript(payloadScript, params)},
	}
}

type hit struct {
	Index       string          `json:"_index"`
	ID          string          `json:"_id"`
	Routing     string          `json:"_routing"`
	SeqNo       int64           `json:"_seq_no"`
	PrimaryTerm int64           `json:"_primary_term"`
	Score       float64         `json:"_score"`
	Source      json.RawMessage `json:"_source"`
	Fields      map[string]json.RawMessage
}

// getPayload decodes what payloadScript returned. One of the results is nil, or both without a vector.
func (h *hit) getPayload() (sketch []byte, vector []float32) {
	text, isVector := bytes.CutPrefix([]byte(gjson.GetBytes(h.Fields[payloadField], "0").Str), []byte("="))
	if !isVector {
		text = text[min(fingerprintSize, len(text)):]
	}
	decoded, err := base64.RawStdEncoding.AppendDecode(nil, text)
	if err != nil || !isVector {
		return decoded, nil
	}
	vector = make([]float32, len(decoded)/4)
	for i := range vector {
		vector[i] = math.Float32frombits(binary.LittleEndian.Uint32(decoded[4*i:]))
	}
	return nil, vector
}
