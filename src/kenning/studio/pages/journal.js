// What was done in a week, month, quarter or year, with the user's notes.

import { call, useAction, useCall, useDraft } from '../api.js'
import { save } from '../parts/save.js'
import { Address, Badge, Card, Dialog, Empty, Facts, Failure, Heading, Loaded, Prose, Tabs } from '../parts/ui.js'
import { href, state } from '../state.js'
import { html, useEffect, useState } from '../view.js'
import { dated, t } from '../words.js'

const [SHOWN, FILES_SHOWN, POLL_MS] = [6, 6, 3000]
const TONES = { pass: 'good', fail: 'bad' }
const units = () => ({ week: t('Week'), month: t('Month'), quarter: t('Quarter'), year: t('Year') })
/** A day of the calendar is the same in every zone. */
const onDay = (day, options) => dated({ ...options, timeZone: 'UTC' }).format(Date.parse(day))
const between = ({ start, end }, options) =>
  dated({ month: 'short', day: 'numeric', timeZone: 'UTC', ...options }).formatRange(Date.parse(start), Date.parse(end))

/** @param {{item: string}} props the period */
export function Journal({ item }) {
  const asked = { period: item, zone: Intl.DateTimeFormat().resolvedOptions().timeZone, peer: state.project || null }
  const [found, action] = [useCall('journal', { ...asked, html: true }), useAction()]
  const [[draft, setDraft], [question, ask]] = [useDraft(`journal ${state.project}`), useState(null)]
  const page = found.data
  const isPending = ['waiting', 'running'].includes(page?.summary?.state)
  useEffect(() => {
    const timer = isPending && setTimeout(found.retry, POLL_MS)
    return () => clearTimeout(timer)
  }, [page])
  const change = (route, body) => action.run(() => call(`journal/${route}`, { ...asked, ...body }))
  const download = async () => {
    const { name, markdown } = await call('journal', { ...asked, markdown: true })
    save(`journal-${name}.md`, markdown)
  }
  const remove = (id, day) =>
    ask({ title: t('Remove'), text: t('It is removed for good.'), day, go: (force) => change('remove', { id, force }) })
  const summarise = () =>
    ask({
      title: t('Summarise'),
      text: t('This sends the period, with your notes, to a model. It counts against the daily cap.'),
      day: page.summary?.text && page.end,
      go: (force) => change('summarise', { force }),
    })
  return html`<div class="page">
    <${Heading} title=${t('Journal')} about=${t('What was done, with every agent.')}>
      ${
        page &&
        html`<button disabled=${action.busy || !page.sections.length} onClick=${summarise}>
            ${action.busy ? t('Working…') : t('Summarise')}
          </button>
          <button onClick=${() => action.run(download)}>${t('Export')}</button>
          <button class="primary" onClick=${() => setDraft({ day: dayIn(page), text: '' })}>${t('Add a note')}</button>`
      }
    <//>
    <${Failure} error=${action.error} />
    <${Loaded} of=${found}>
      ${() =>
        html`<${Tabs}
            label=${t('Period')}
            current=${page.unit}
            tabs=${units()}
            link=${(unit) => href('journal', page.around[unit])}
          />
          <${Overview} page=${page} />
          ${page.summary && html`<${Summary} ...${page.summary} remove=${() => remove(page.summary.id, page.end)} />`}
          ${page.sections.map((one) => html`<${Section} key=${page.name + one.name} unit=${page.unit} section=${one} edit=${setDraft} remove=${remove} />`)}
          ${!page.sections.length && html`<${Empty}>${t('Nothing was recorded.')}<//>`}
          ${draft && html`<${Note} page=${page} asked=${asked} draft=${draft} setDraft=${setDraft} />`}
          ${question && html`<${Question} ...${question} isPast=${Boolean(question.day) && question.day < page.open_from} close=${() => ask(null)} />`}`}
    <//>
  </div>`
}

const dayIn = ({ start, today, end }) => [start, today, end].sort()[1]

function Overview({ page }) {
  const { totals, unit } = page
  const counts = Object.fromEntries(page.days.map((one) => [one.day, one.prompts]))
  const [most, days] = [Math.max(1, ...Object.values(counts)), []]
  for (let time = Date.parse(page.start); time <= Date.parse(page.end); time += 86_400_000) {
    days.push(new Date(time).toISOString().slice(0, 10))
  }
  const prompts = (n) => t('{n} prompt|{n} prompts', { n })
  const bar = (day) =>
    html`<i
      class=${day in counts ? 'some' : ''}
      style=${{ height: `${100 * Math.sqrt((counts[day] ?? 0) / most)}%` }}
      title="${onDay(day, { dateStyle: 'medium' })}: ${prompts(counts[day] ?? 0)}"
    />`
  const ticks = unit === 'week' ? days : [days[0], days[days.length >> 1], days.at(-1)]
  const shares = (of, name = String) => Object.entries(of).map(([one, n]) => html`${name(one)} <b>${n}</b>`)
  const step = (to, label, sign) =>
    html`<a class="button quiet" href=${href('journal', to)} aria-label=${label} title=${label}>${sign}</a>`
  return html`<section class="card journal ${unit}" aria-label=${page.name}>
    <div class="row">
      <div class="grow">
        <h2>${page.name}</h2>
        <p class="muted small">${between(page, { year: 'numeric' })}</p>
      </div>
      <div class="row tight">
        ${dayIn(page) !== page.today && html`<a class="button quiet" href=${href('journal', unit)}>${t('Today')}</a>`}
        ${step(page.previous, t('Earlier'), '‹')} ${step(page.next, t('Later'), '›')}
      </div>
    </div>
    ${
      totals.sessions > 0 &&
      html`<div class="bars" role="img" aria-label=${t('Prompts on each day')}>${days.map(bar)}</div>
        <div class="row apart nowrap muted small ticks">
          ${ticks.map((day) => html`<span>${onDay(day, unit === 'week' ? { weekday: 'short' } : { month: 'short', day: 'numeric' })}</span>`)}
        </div>
        <p>
          ${[t('{n} session|{n} sessions', { n: totals.sessions }), prompts(totals.prompts), t('{n} day|{n} days', { n: totals.days })].join(' · ')}
        </p>
        <div class="row apart">
          ${!state.project && html`<${Facts} of=${shares(totals.projects, t)} />`}<${Facts}
            of=${shares(totals.agents)}
          />
        </div>`
    }
  </section>`
}

function Summary({ state, text, error, outdated, remove }) {
  const status = {
    waiting: t('Waiting for DSH’s model. It begins within a minute, if DSH has a conversation open.'),
    running: t('A model is writing it.'),
    failed: t('The summary failed: {why}.', { why: error }),
  }
  const aside = html`<button class="link small" onClick=${remove}>${t('Remove')}</button>`
  return html`<${Card} title=${t('Summary')} aside=${aside}>
    ${status[state] && html`<p class=${state === 'failed' ? 'failure' : 'muted'}>${status[state]}</p>`}
    ${
      text &&
      html`<p class="said">${text}</p>
        <${Facts} of=${[t('A model wrote this.'), outdated && html`<${Badge} tone="warn">${t('out of date')}<//>`]} />`
    }
  <//>`
}

function Section({ unit, section, edit, remove }) {
  const [all, showAll] = useState(unit === 'week')
  const { name, start, entries, notes } = section
  const titles = {
    week: () => onDay(start, { weekday: 'long', month: 'long', day: 'numeric' }),
    month: () => `${name} · ${between(section)}`,
  }
  const title = titles[unit]?.() ?? onDay(start, { year: 'numeric', month: 'long' })
  const aside = unit !== 'week' && html`<a class="small" href=${href('journal', name)}>${t('Details')} ›</a>`
  const note = (one) =>
    html`<div class="note" key=${one.id}>
      <${Prose} of=${one} />
      <${Facts}
        of=${[
          t('Your note'),
          unit !== 'week' && onDay(one.day, { month: 'short', day: 'numeric' }),
          !state.project && one.project,
          html`<button class="link" onClick=${() => edit(one)}>${t('Edit')}</button>`,
          html`<button class="link" onClick=${() => remove(one.id, one.day)}>${t('Remove')}</button>`,
        ]}
      />
    </div>`
  return html`<${Card} title=${title} aside=${aside}>
    ${notes.map(note)}
    ${
      entries.length > 0 &&
      html`<ul class="list">
        ${(all ? entries : entries.slice(0, SHOWN)).map((one) => html`<${Entry} ...${one} unit=${unit} />`)}
      </ul>`
    }
    ${!all && entries.length > SHOWN && html`<button class="link small" onClick=${() => showAll(true)}>${t('Show all')} (${entries.length})</button>`}
  <//>`
}

function Entry({ unit, files = [], commits = [], decisions = [], todos = [], check, said, ...one }) {
  const when = dated(unit === 'week' ? { timeStyle: 'short' } : { month: 'short', day: 'numeric' })
  const line = ({ uri, text }) => html`<p><${Address} uri=${uri}>${text}<//></p>`
  const more = one.file_count - FILES_SHOWN
  const details = [
    [t('Files'), files.slice(-FILES_SHOWN).map((path) => html`<code>${path}</code> `), more > 0 && `+${more}`],
    [t('Committed'), commits.map(line)],
    [
      t('Last check'),
      check ? [html`<${Address} uri=${check.uri}><code>${check.text}</code><//> `] : [],
      check && html`<${Badge} tone=${TONES[check.verdict]}>${t(check.verdict)}<//>`,
    ],
    [t('Decisions'), decisions.map(line)],
    [t('Left to do'), todos.map(line)],
    [t('The agent said'), said?.text ? [line(said)] : []],
  ].filter(([, items]) => items.length)
  return html`<li class="entry">
    <div class="title"><a href=${href('sessions', one.session)}>${one.title || one.session}</a></div>
    <${Facts}
      of=${[
        html`<${Badge}>${one.agent}<//>`,
        one.kind && one.kind !== 'other' && t(one.kind),
        !state.project && t(one.project),
        when.formatRange(one.began, one.ended),
        t('{n} prompt|{n} prompts', { n: one.prompts }),
      ]}
    />
    ${
      details.length > 0 &&
      html`<dl>
        ${details.map(
          ([name, ...rest]) =>
            html`<dt>${name}</dt>
              <dd>${rest}</dd>`,
        )}
      </dl>`
    }
  </li>`
}

const PastWeek = () => html`<p class="past" role="alert">${t('This changes a past week.')}</p>`

function Note({ page, asked, draft, setDraft }) {
  const [action, force] = [useAction(), Boolean(draft.day) && draft.day < page.open_from]
  const submit = (event) => {
    event.preventDefault()
    action.run(async () => {
      await call('journal/note', { ...asked, period: draft.day, id: draft.id, text: draft.text, force })
      setDraft(null)
      if (draft.day < page.start || draft.day > page.end) location.hash = href('journal', draft.day)
    })
  }
  const typed = (name) => (event) => setDraft({ ...draft, [name]: event.target.value })
  return html`<${Dialog} title=${draft.id ? t('Your note') : t('Add a note')} close=${() => setDraft(null)}>
    <form class="stack" onSubmit=${submit}>
      <div class="row">
        <input
          type="date"
          required
          aria-label=${t('Day')}
          disabled=${Boolean(draft.id)}
          value=${draft.day}
          onInput=${typed('day')}
        />
      </div>
      <textarea
        rows="6"
        autofocus
        aria-label=${t('Your note')}
        value=${draft.text}
        onInput=${typed('text')}
        onKeyDown=${(event) => event.key === 'Enter' && (event.ctrlKey || event.metaKey) && event.target.form.requestSubmit()}
      />
      ${force && html`<${PastWeek} />`}
      <${Failure} error=${action.error} />
      <div class="row end">
        <button type="button" onClick=${() => setDraft(null)}>${t('Cancel')}</button>
        <button class="primary" disabled=${action.busy || !draft.text.trim()}>
          ${force ? t('Save anyway') : t('Save')}
        </button>
      </div>
    </form>
  <//>`
}

const Question = ({ title, text, isPast, go, close }) =>
  html`<${Dialog} title=${title} close=${close}>
    <p>${text}</p>
    ${isPast && html`<${PastWeek} />`}
    <div class="row end">
      <button onClick=${close}>${t('Cancel')}</button>
      <button class="primary" onClick=${() => (close(), go(isPast))}>${title}</button>
    </div>
  <//>`
