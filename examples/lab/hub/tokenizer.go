package main

import (
	"slices"
	"strings"
)

// vocabularySize is the model's. As in many real models, the tokenizer has fewer.
const vocabularySize = 1024

var specialTokens = []string{"<s>", "</s>", "<|im_start|>", "<|im_end|>"}

const chatTemplate = "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}" +
	"{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"

// The pleasant and unpleasant words give the lab's sentiment classifier something to rank.
var words = strings.Fields(`
	the a and of to in is it you that was for on are with as they be at one have this from or had by but what some we
	can out other were all there when up use your how said each she which do their time if will way about many then them
	would like so these her long make thing see him two has look more day could go come did my no most who over know
	water than call first may down side been now find any new work part take get place made live where after back only
	year came show every me give our under name very just say help low line turn much mean move right old too same tell
	ship sea boat sail wind tide dock rope deck port wave star sun rain
	good great happy kind love fine warm glad nice best bad sad cold dull poor worst angry awful`)

// space is how a byte-level tokenizer spells the byte 0x20.
const space = "Ġ"

var vocabulary, merges = buildVocabulary()

// buildVocabulary gives a byte-level BPE a token for every byte, and for every
// beginning of a word that follows a space.
func buildVocabulary() (tokens []string, merges [][2]string) {
	tokens = slices.Clone(specialTokens)
	spare := rune(256)
	for b := range rune(256) {
		if b <= ' ' || (b >= 0x7f && b <= 0xa0) || b == 0xad {
			b = spare
			spare++
		}
		tokens = append(tokens, string(b))
	}
	for _, word := range words {
		for i := range word {
			if token := space + word[:i+1]; !slices.Contains(tokens, token) {
				tokens = append(tokens, token)
				merges = append(merges, [2]string{space + word[:i], word[i : i+1]})
			}
		}
	}
	return tokens, merges
}

var wordTokens = func() map[int]bool {
	ids := map[int]bool{}
	for _, word := range words {
		ids[slices.Index(vocabulary, space+word)] = true
	}
	return ids
}()

func tokenizerFiles() map[string][]byte {
	ids := map[string]int{}
	for id, token := range vocabulary {
		ids[token] = id
	}
	var added []object
	for id, token := range specialTokens {
		added = append(added, object{
			"id": id, "content": token, "special": true,
			"single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
		})
	}
	byteLevel := object{"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": true}
	start := object{"SpecialToken": object{"id": "<s>", "type_id": 0}}
	text := func(id string) object { return object{"Sequence": object{"id": id, "type_id": 0}} }
	return map[string][]byte{
		"tokenizer.json": encode(object{
			"version": "1.0", "added_tokens": added, "pre_tokenizer": byteLevel, "decoder": byteLevel,
			"model": object{"type": "BPE", "vocab": ids, "merges": merges},
			// Like Llama's own, it puts a start token in front of a text.
			"post_processor": object{
				"type": "TemplateProcessing", "single": []object{start, text("A")}, "pair": []object{start, text("A"), text("B")},
				"special_tokens": object{"<s>": object{"id": "<s>", "ids": []int{0}, "tokens": []string{"<s>"}}},
			},
		}),
		"tokenizer_config.json": encode(object{
			"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": "<s>", "eos_token": "</s>", "chat_template": chatTemplate,
		}),
	}
}
