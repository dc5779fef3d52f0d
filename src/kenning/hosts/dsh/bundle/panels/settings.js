// Kenning's page in DSH's settings. It edits Kenning's own file, so the command, Studio and every host agree.

import { call, useAction, useRoute } from './api.js'
import { h, React, t, ui } from './dsh.js'
import { duration } from './format.js'
import { Button, Link, Note, Trouble } from './parts.js'

const GROUPS = {
  recalling: ['recall', 'capture', 'recall_tokens', 'profile_tokens'],
  llm: ['distil', 'borrow_model', 'daily_tokens', 'commit_tokens', 'idle_seconds', 'llm_url', 'llm_model', 'llm_key'],
  embedder: ['embedder', 'embedding_url', 'embedding_model', 'embedding_key'],
  threads: ['compaction', 'compact_at', 'handoff', 'turn_receipts', 'welcome_minutes', 'continue_command', 'titles'],
}
/** @type {Record<string, any>} Edits that are not saved yet, which outlive the form. Null is a reset. */
let unsaved = {}

export function Settings() {
  const { data: read, error } = useRoute('settings', { seconds: 10 })
  const [data, setData] = React.useState()
  React.useEffect(() => setData(read), [read])
  const [draft, setDraft] = React.useState(unsaved)
  const [saving, id] = [useAction(), React.useId()]
  const keep = (values) => setDraft((unsaved = values))
  const dirty = Object.keys(draft).length > 0

  async function save() {
    if (!dirty) return
    setData(await call('settings', { values: draft }))
    keep(Object.fromEntries(Object.entries(unsaved).filter(([name, value]) => draft[name] !== value)))
  }

  const chosen = (name) => (name in draft ? (draft[name] ?? data.fields[name].default) : data.fields[name].value)
  const checkable = data && { llm: Boolean(chosen('llm_url')), embedder: chosen('embedder') !== 'none' }
  const field = (name) =>
    data.fields[name] &&
    h(Field, {
      ...{ key: name, id: `${id}-${name}`, name, field: data.fields[name], edited: draft[name] },
      edit: (value) => keep({ ...draft, [name]: value }),
    })
  const group = ([key, names]) =>
    h(
      'section',
      { key, 'aria-label': t(`group.${key}`) },
      h('h3', null, t(`group.${key}`)),
      names.map(field),
      checkable[key] && h(Check, { what: key, save, dirty }),
    )
  return h(
    'form',
    { className: 'kn kn-settings', onSubmit: (event) => (event.preventDefault(), saving.run(save)) },
    h('h2', null, t('memory')),
    h(Note, null, t('settings.about')),
    h(Trouble, { error: error ?? (data?.problem ? new Error(data.problem) : undefined) }),
    data && Object.entries(GROUPS).map(group),
    dirty &&
      h(
        'footer',
        null,
        !error && h(Trouble, { error: saving.error }),
        h(
          'div',
          { className: 'kn-row' },
          h('span', { className: 'kn-note kn-grow' }, t('unsaved')),
          h(Button, { onClick: () => keep({}) }, t('discard')),
          h(Button, { type: 'submit', variant: 'primary', disabled: saving.busy }, t('save')),
        ),
      ),
  )
}

/** @param {{id: string, name: string, field: any, edited: any, edit: (value: any) => void}} props */
function Field({ id, name, field, edited, edit }) {
  const label = t(`set.${name}`)
  const isKey = field.type === 'key' // The server says only whether there is one.
  const [saved, usual] = isKey ? ['', ''] : [field.value, field.default]
  const value = edited === undefined ? saved : (edited ?? usual)
  const hasKey = isKey && field.value && edited === undefined
  const disabled = Boolean(field.variable)
  const hint = disabled ? t('environment', field) : t(`set.${name}.hint`)
  const common = { id, value, disabled, 'aria-describedby': `${id}-hint`, onChange: ({ target }) => edit(target.value) }
  let control
  if (field.type === 'bool') {
    control = h(ui.Switch, { label, disabled, checked: value, onChange: edit })
  } else if (field.choices) {
    const option = (choice) => h('option', { key: choice, value: choice }, t(`set.${name}.${choice}`))
    control = h('select', common, field.choices.map(option))
  } else if (field.range) {
    control = h('input', { ...common, type: 'number', required: true, min: field.range[0], max: field.range[1] })
  } else {
    const secret = isKey && {
      type: 'password',
      autoComplete: 'new-password',
      placeholder: hasKey ? t('key.set') : '',
    }
    control = h('input', { ...common, spellCheck: false, ...secret })
  }
  const resettable = !disabled && (hasKey || String(value) !== String(usual))
  return h(
    'div',
    { className: 'kn-row kn-field' },
    h(
      'div',
      { className: 'kn-grow' },
      h('label', { htmlFor: id }, label),
      h('p', { id: `${id}-hint`, className: 'kn-note' }, hint),
    ),
    resettable && h(Link, { 'aria-label': t('reset.field', { label }), onClick: () => edit(null) }, t('reset')),
    control,
  )
}

/**
 * @param {{ok: boolean, detail: string, milliseconds: number}} result
 * @returns {string}
 */
function verdictOf({ ok, detail, milliseconds }) {
  return t(ok ? 'check.ok' : 'check.failed', { detail, duration: duration(milliseconds) })
}

/** @param {{what: string, save: () => Promise<void>, dirty: boolean}} props */
function Check({ what, save, dirty }) {
  const [result, setResult] = React.useState()
  const checking = useAction()
  async function check() {
    setResult(undefined)
    await save()
    setResult(await call('settings/check', { what }))
  }
  React.useEffect(() => void (dirty && setResult(undefined)), [dirty])
  const failed = checking.error || result?.ok === false
  const said = checking.busy ? t('checking') : (checking.error?.message ?? (result && verdictOf(result)))
  return h(
    'div',
    { className: 'kn-row kn-field' },
    h('p', { className: `kn-grow ${failed ? 'kn-failure' : ''}`, role: 'status' }, said),
    h(Button, { disabled: checking.busy, onClick: () => checking.run(check) }, t(dirty ? 'check.save' : 'check')),
  )
}
