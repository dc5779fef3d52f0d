// The tab "Memory recall": what the conversation was given for its latest message, or would be for a typed one.

import { call, folderAt, useAction, useRoute } from './api.js'
import { h, nameOf, React, t, ui } from './dsh.js'
import { dotted, tokens, when } from './format.js'
import { Badge, Link, Note, Trouble } from './parts.js'

export const TAB = 'kenning-recall'
const TONES = { strong: 'good', related: 'busy' }
const PARTS = ['recall', 'files', 'profile']
const NEAR_MISSES = 3

/** @param {any} props DSH's, for a conversation */
export function Recall({ sessionId, useSession, useSessions }) {
  const [running, cwd] = [useSession((one) => one.running), useSessions((all) => all.byId[sessionId]?.cwd)]
  const [typed, setTyped] = React.useState('')
  const [tried, setTried] = React.useState()
  const trying = useAction()
  const body = { session: nameOf(sessionId) }
  const latest = useRoute('given', { body, seconds: running ? 2 : 15, watch: running })
  const shown = typed.trim() && tried?.sessionId === sessionId ? tried : undefined

  async function tryQuery() {
    setTried({ sessionId, query: typed, ...(await call('inspect', { query: typed, folder: await folderAt(cwd) })) })
  }

  function type(text) {
    setTyped(text)
    if (!text.trim()) setTried(undefined)
  }

  const box = { type: 'search', value: typed, placeholder: t('recall.try'), 'aria-label': t('recall.try') }
  return h(
    'div',
    { className: 'kn kn-tab', role: 'region', 'aria-label': t('recall') },
    h(
      'form',
      { onSubmit: (event) => (event.preventDefault(), typed.trim() && !trying.busy && trying.run(tryQuery)) },
      h(ui.Input, { ...box, className: 'kn-search', onChange: ({ target }) => type(target.value) }),
    ),
    h(Trouble, { error: latest.error ?? (typed.trim() ? trying.error : undefined) }),
    shown ? h(Tried, { ...shown, back: () => type('') }) : latest.data && h(Latest, { steps: latest.data }),
  )
}

/** @param {{steps: any[]}} props newest first */
function Latest({ steps }) {
  const { id, session, prompt, time } = steps.at(-1) ?? {}
  const why = useRoute(prompt ? 'given/inspect' : null, { body: { session, id } }).data?.why
  if (!steps.length) return h(Note, null, t('recall.yet'))
  const blocks = steps.flatMap((step) => step.blocks).reverse()
  const group = (part) => {
    const entries = blocks.filter((block) => block.part === part).flatMap((block) => block.entries)
    const size = steps.reduce((sum, step) => sum + (step.tokens[part] ?? 0), 0)
    const empty = part === 'recall' && t('recall.nothing')
    return h(Group, { key: part, title: t(`part.${part}`), entries, size, empty })
  }
  return h(
    React.Fragment,
    null,
    h(Asked, { title: dotted(t('recall.latest'), when(time)), text: prompt }),
    PARTS.map(group),
    why && h(Others, why),
    blocks.some((block) => block.gone.length) && h(Note, null, t('recall.gone')),
  )
}

/** @param {{query: string, entries: any[], tokens: number, why: any, back: () => void}} props */
function Tried({ query, entries, tokens: size, why, back }) {
  return h(
    React.Fragment,
    null,
    h(Asked, { title: t('recall.tried'), text: query }, h(Link, { onClick: back }, t('recall.back'))),
    h(Group, { title: t('recall.would'), entries, size, empty: t('recall.nothing') }),
    h(Others, why),
  )
}

/** @param {{hits: any[]}} why the hits that were weighed, of which this shows those that added nothing */
function Others({ hits }) {
  const earlier = hits.filter(({ outcome }) => outcome === 'given earlier').map(({ outcome, ...hit }) => hit)
  const missed = hits.filter(({ outcome }) => !outcome.startsWith('given')).slice(0, NEAR_MISSES)
  return h(
    React.Fragment,
    null,
    h(Group, { title: t('recall.earlier'), entries: earlier }),
    h(Group, { title: t('recall.missed'), entries: missed }),
  )
}

/** @param {{title: string, text: string | null, children?: any}} props */
function Asked({ title, text, children }) {
  return h(
    'div',
    { className: 'kn-asked' },
    h('div', { className: 'kn-row' }, h('span', { className: 'kn-note kn-grow' }, title), children),
    h('p', { className: 'kn-text kn-clamp' }, text),
  )
}

/** @param {{title: string, entries: any[], size?: number, empty?: string}} props */
function Group({ title, entries, size, empty }) {
  if (!entries.length && !empty) return null
  const count = size > 0 && h('span', { className: 'kn-note' }, t('tokens', { count: tokens(size) }))
  return h(
    'section',
    { 'aria-label': title },
    h('div', { className: 'kn-row' }, h('strong', { className: 'kn-grow' }, title), count),
    entries.length ? entries.map((entry) => h(Entry, { key: entry.uri, ...entry })) : h(Note, null, empty),
  )
}

/** @param {{uri: string, date: string, kind: string, text: string, grade: string | null, outcome?: string}} entry */
function Entry({ uri, date, kind, text, grade, outcome }) {
  const [open, setOpen] = React.useState(false)
  const { data, error } = useRoute(open ? 'open' : null, { body: { uri } })
  const about = dotted(t(`source.${kind}`), /^\d/.test(date) && date, outcome && t(outcome))
  const around = (one) =>
    h(
      'p',
      { key: one.uri, className: one.core ? 'kn-text' : 'kn-text kn-around' },
      ['user', 'assistant', 'tool'].includes(one.kind) &&
        h('span', { className: 'kn-note' }, `${t(`by.${one.kind}`)} `),
      one.text.trim(),
    )
  return h(
    'details',
    { className: 'kn-entry', onToggle: ({ target }) => setOpen(target.open) },
    h(
      'summary',
      { className: 'kn-item' },
      h('span', { className: 'kn-row kn-note' }, grade && h(Badge, { tone: TONES[grade] }, t(`grade.${grade}`)), about),
      !data && h('span', { className: open ? 'kn-text' : 'kn-text kn-clamp' }, text),
    ),
    h(Trouble, { error }),
    data && (data.passages?.map(around) ?? h('p', { className: 'kn-text' }, data.text)),
    h('code', { className: 'kn-note' }, uri),
  )
}
