package prompt

import (
	"github.com/slipway/slipway/internal/engine"
	"github.com/slipway/slipway/internal/submission"
)

// Format returns the whole of c as f writes it. The text of c is never read as a template.
func Format(f *submission.Formatter, c *Conversation) string { return Compile(f)(c).String() }

// Compile returns Format for f, with the templates read once.
func Compile(f *submission.Formatter) func(*Conversation) engine.Text {
	memory, prompt, response := f.MemoryTemplate.Parts(), f.PromptTemplate.Parts(), f.ResponseTemplate.Parts()
	fromBot, fromUser := f.BotTemplate.Parts(), f.UserTemplate.Parts()

	return func(c *Conversation) engine.Text {
		return func(write func(string)) {
			c.fill(write, memory, c.Memory)
			c.fill(write, prompt, c.Prompt)
			for _, t := range c.ChatHistory {
				if c.FromBot(t) {
					c.fill(write, fromBot, t.Message)
				} else {
					c.fill(write, fromUser, t.Message)
				}
			}
			c.fill(write, response, "")
		}
	}
}

// fill writes a template with the names of c, and with text.
func (c *Conversation) fill(write func(string), template []submission.Part, text string) {
	bot, user := c.Names()
	for _, p := range template {
		switch p.Placeholder {
		case "":
			write(p.Text)
		case submission.BotName:
			write(bot)
		case submission.UserName:
			write(user)
		default: // each template has one placeholder that is not a name
			write(text)
		}
	}
}
