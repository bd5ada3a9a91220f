package prompt

import (
	"strings"

	"github.com/slipway/slipway/internal/submission"
)

// Format returns the whole of c as f writes it. The text of c is never read as a template.
func Format(f *submission.Formatter, c *Conversation) string { return Compile(f)(c) }

// Compile returns Format for f, with the templates read once.
func Compile(f *submission.Formatter) func(*Conversation) string {
	memory, prompt, response := f.MemoryTemplate.Parts(), f.PromptTemplate.Parts(), f.ResponseTemplate.Parts()
	fromBot, fromUser := f.BotTemplate.Parts(), f.UserTemplate.Parts()
	once, perTurn := len(f.MemoryTemplate)+len(f.PromptTemplate)+len(f.ResponseTemplate), max(len(f.BotTemplate), len(f.UserTemplate))

	return func(c *Conversation) string {
		size := once + len(c.Memory) + len(c.Prompt)
		for _, t := range c.ChatHistory {
			size += perTurn + len(t.Message)
		}
		var b strings.Builder
		b.Grow(size)
		c.fill(&b, memory, c.Memory)
		c.fill(&b, prompt, c.Prompt)
		for _, t := range c.ChatHistory {
			if c.FromBot(t) {
				c.fill(&b, fromBot, t.Message)
			} else {
				c.fill(&b, fromUser, t.Message)
			}
		}
		c.fill(&b, response, "")
		return b.String()
	}
}

// fill writes a template with the names of c, and with text.
func (c *Conversation) fill(b *strings.Builder, template []submission.Part, text string) {
	bot, user := c.Names()
	for _, p := range template {
		switch p.Placeholder {
		case "":
			b.WriteString(p.Text)
		case submission.BotName:
			b.WriteString(bot)
		case submission.UserName:
			b.WriteString(user)
		default: // each template has one placeholder that is not a name
			b.WriteString(text)
		}
	}
}
