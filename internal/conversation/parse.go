package conversation

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/engine"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/prompt"
	"github.com/slipway/slipway/internal/textfile"
)

// MaxBytes is the limit of a file of conversations. Each one in a JSON file,
// and a YAML file as a whole, is also held to the limits of a document.
const MaxBytes = 16 << 20

// Load reads the conversations in a file, as Parse does.
func Load(path string) ([]prompt.Conversation, error) {
	data, err := textfile.Read(path, MaxBytes)
	if err != nil {
		return nil, err
	}
	all, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return all, nil
}

// Parse reads one or more conversations from JSON Lines, or from a JSON or YAML
// list. Each is a :predict request, or has OpenAI's messages.
func Parse(data []byte) ([]prompt.Conversation, error) {
	if len(data) > MaxBytes {
		return nil, fault.Input("larger than the limit of %d MiB", MaxBytes>>20)
	}
	data, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	var r reader
	var list []json.RawMessage
	firstLine, _, _ := bytes.Cut(bytes.TrimSpace(data), []byte("\n"))
	switch {
	case json.Unmarshal(data, &list) == nil:
		for i, item := range list {
			r.text(fmt.Sprintf("conversation %d", i+1), item)
		}
	case json.Valid(firstLine):
		for i, line := range bytes.Split(data, []byte("\n")) {
			if len(bytes.TrimSpace(line)) > 0 {
				r.text(fmt.Sprintf("line %d", i+1), line)
			}
		}
	default:
		root, err := document.Parse(data)
		if err != nil {
			return nil, err
		}
		items := root.Content
		if root.Kind == yaml.ScalarNode || (root.Kind == yaml.MappingNode && len(items) > 0) {
			items = []*yaml.Node{root}
		}
		for i, item := range items {
			r.node(fmt.Sprintf("conversation %d", i+1), item)
		}
	}
	if err := r.faults.Err(); err != nil {
		return nil, err
	}
	if len(r.all) == 0 {
		return nil, fault.Input(`holds no conversation; want one a line, such as {"messages": [{"role": "user", "content": "Hello"}]}`)
	}
	return r.all, nil
}

type reader struct {
	all    []prompt.Conversation
	faults fault.List
}

func (r *reader) text(where string, data []byte) {
	n, err := document.Parse(data)
	if err != nil {
		r.faults.Add(where, "%v", err)
		return
	}
	r.node(where, n)
}

func (r *reader) node(where string, n *yaml.Node) {
	c, err := decode(n)
	if err == nil {
		err = c.Check()
	}
	if err != nil {
		r.faults.Add(where, "%v", err)
		return
	}
	r.all = append(r.all, c)
}

func decode(n *yaml.Node) (c prompt.Conversation, err error) {
	var faults fault.List
	if !hasKey(n, "messages") {
		document.Decode(n, &c, &faults)
		return c, faults.Err()
	}
	var chat struct {
		Messages []engine.Message `json:"messages"`
	}
	document.Decode(n, &chat, &faults)
	if err := faults.Err(); err != nil {
		return c, err
	}
	for i, m := range chat.Messages {
		chat.Messages[i].Role = strings.ToLower(m.Role)
	}
	// Training data ends with the reply, which is the model's to write here.
	if last := len(chat.Messages) - 1; last > 0 && chat.Messages[last].Role == engine.Assistant {
		chat.Messages = chat.Messages[:last]
	}
	return prompt.FromMessages(chat.Messages, "", "")
}

func hasKey(n *yaml.Node, key string) bool {
	for pair := range slices.Chunk(n.Content, 2) {
		if n.Kind == yaml.MappingNode && strings.EqualFold(strings.TrimSpace(pair[0].Value), key) {
			return true
		}
	}
	return false
}
