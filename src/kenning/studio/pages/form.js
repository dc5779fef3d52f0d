// The settings file, as forms.

import { call, useAction, useCall, useDraft } from '../api.js'
import { Badge, Card, Choice, Failure, Loaded, Switch } from '../parts/ui.js'
import { tell } from '../state.js'
import { html, useState } from '../view.js'
import { t } from '../words.js'

/** Each field's label, and a line of help. */
const labels = () => ({
  recall: [t('Recall'), t('Give the agent memories before each prompt.')],
  capture: [t('Capture'), t('Keep the agents’ conversations.')],
  recall_tokens: [t('Recall budget'), t('The most tokens that one recall may add.')],
  profile_tokens: [t('Profile budget'), t('The most tokens of standing memories at a conversation’s start.')],
  compaction: [t('Compaction'), t('Add an index to the model’s summary, use the index alone, or leave it to DSH.')],
  compact_at: [t('Compact at'), t('A percentage of the context window.')],
  index_tokens: [t('Index budget'), t('The most tokens that the index may take after a compaction.')],
  turn_receipts: [t('Turn receipts'), t('How each turn ended, and what shows that it worked.')],
  welcome_minutes: [t('Welcome back'), t('After this many idle minutes. 0 is never.')],
  continue_command: [t('/continue'), t('Resume a turn that was stopped or cut off.')],
  titles: [t('Titles'), t('Give untitled sessions a title and a kind.')],
  handoff: [t('Handoff'), t('Continue a session in a fresh conversation.')],
  receipts: [t('Delivery receipts'), t('Sort what was delivered by its evidence.')],
  journal: [t('Journal'), t('What was done, by week, month, quarter or year.')],
  distil: [t('Distil'), t('Have a language model sum conversations up as memories.')],
  daily_tokens: [t('Daily cap'), t('The most tokens that this may spend in a day.')],
  borrow_model: [t('Borrow DSH’s model'), t('For which sessions, when no endpoint is set.')],
  commit_tokens: [t('Commit size'), t('Commit when this many tokens are pending.')],
  idle_seconds: [t('Idle time'), t('Commit after this many idle seconds.')],
  llm_url: [t('Endpoint'), t('An OpenAI-compatible address that ends in /v1.')],
  llm_model: [t('Model')],
  llm_key: [t('Key'), t('It is never shown again, and is dropped if the endpoint’s host changes.')],
  embedder: [t('Embedder'), t('Changing it embeds everything again, in the background.')],
  get embedding_url() {
    return this.llm_url
  },
  get embedding_model() {
    return this.llm_model
  },
  get embedding_key() {
    return this.llm_key
  },
})
const choices = () => ({
  dsh: t('DSH’s own'),
  all: t('all'),
  never: t('never'),
  builtin: t('built in'),
  endpoint: t('an endpoint'),
  none: t('none'),
  both: t('summary and index'),
  index: t('index alone'),
  off: t('off'),
})

export const General = () =>
  html`<${Form} title=${t('Memory')} names="recall capture recall_tokens profile_tokens" />
    <${Form}
      title=${t('Long work')}
      names="compaction compact_at index_tokens turn_receipts welcome_minutes continue_command titles handoff receipts journal"
    />`

export const Models = () =>
  html`<${Form}
      title=${t('Distillation')}
      check="llm"
      names="distil daily_tokens borrow_model llm_url llm_model llm_key commit_tokens idle_seconds"
    />
    <${Form} title=${t('Embedding')} check="embedder" names="embedder embedding_url embedding_model embedding_key" />`

function Form({ title, names, check }) {
  const [found, action, [draft, setDraft]] = [useCall('settings'), useAction(), useDraft(`settings ${names}`)]
  const [[keys, setKeys], [verdict, setVerdict]] = [useState({}), useState()] // A key is put in no storage.
  const values = { ...draft, ...keys }
  const isChanged = Object.keys(values).length > 0
  const save = async () => {
    setVerdict()
    if (isChanged) await call('settings', { values })
    setDraft(null)
    setKeys({})
  }
  const field = (name, about) => {
    const set = (value) =>
      about.type === 'key' ? setKeys({ ...keys, [name]: value }) : setDraft({ ...draft, [name]: value })
    return html`<${Field} key=${name} name=${name} about=${about} typed=${values[name]} set=${set} />`
  }
  const submit = (event) => (event.preventDefault(), action.run(async () => (await save(), tell(t('Saved.')))))
  const tryIt = () => action.run(async () => (await save(), setVerdict(await call('settings/check', { what: check }))))
  return html`<${Card} title=${title}>
    <${Loaded} of=${found}>
      ${({ fields, problem, linked }) =>
        html`<form class="stack" onSubmit=${submit}>
          ${linked && html`<p class="muted">${t('A team server holds this memory. Its models and their limits apply in place of those set here.')}</p>`}
          <${Failure} error=${problem && new Error(problem)} />
          <ul class="list">
            ${names.split(' ').map((name) => fields[name] && field(name, fields[name]))}
          </ul>
          <${Failure} error=${action.error} />
          <div class="row end">
            <span class="grow" role="status">
              ${verdict && html`<${Badge} tone=${verdict.ok ? 'good' : 'bad'}>${verdict.ok ? t('it works') : t('failed')}<//> ${t(verdict.detail)}${verdict.ok && ` · ${verdict.milliseconds} ms`}`}
            </span>
            ${check && html`<button type="button" disabled=${action.busy} onClick=${tryIt}>${isChanged ? t('Save and check') : t('Check')}</button>`}
            <button class="primary" disabled=${action.busy || !isChanged}>${t('Save')}</button>
          </div>
        </form>`}
    <//>
  <//>`
}

/** `typed` is undefined while the field is untouched, and null once it is reset. */
function Field({ name, about, typed, set }) {
  const [[label, help], isKey, id] = [labels()[name], about.type === 'key', `setting-${name}`]
  const value = typed === undefined ? about.value : (typed ?? about.default)
  const common = { id, disabled: Boolean(about.variable) }
  const onInput = (event) => set(event.target.value)
  const control = () => {
    if (about.type === 'bool') return html`<${Switch} label=${label} on=${value} onChange=${set} ...${common} />`
    if (about.choices) {
      const options = Object.fromEntries(about.choices.map((one) => [one, choices()[one] ?? one]))
      return html`<${Choice} label=${label} value=${value} options=${options} onChange=${set} ...${common} />`
    }
    if (isKey)
      return html`<input
        type="password"
        autocomplete="new-password"
        value=${typed ?? ''}
        placeholder=${value ? t('set') : t('not set')}
        onInput=${onInput}
        ...${common}
      />`
    const range = about.range && { type: 'number', required: true, min: about.range[0], max: about.range[1] }
    return html`<input spellcheck=${false} value=${value} onInput=${onInput} ...${range} ...${common} />`
  }
  return html`<li class="setting">
    <div>
      <label for=${id}><b>${label}</b></label>
      <p class="muted small">${about.variable ? t('Set by {variable}.', about) : help}</p>
    </div>
    <div class="row">
      ${
        !about.variable &&
        String(value) !== String(about.default) &&
        html`<button
          type="button"
          class="link small"
          aria-label=${t('Reset {name}', { name: label })}
          onClick=${() => set(null)}
        >
          ${t('Reset')}
        </button>`
      }
      ${control()}
    </div>
  </li>`
}
