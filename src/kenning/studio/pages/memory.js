// One memory: its words, the evidence for them, and its versions.

import { call, useAction, useCall, useDraft } from '../api.js'
import { Forget } from '../parts/forget.js'
import { Context } from '../parts/peek.js'
import { Badge, Card, Dialog, Facts, Failure, Loaded } from '../parts/ui.js'
import { href, tell } from '../state.js'
import { html, useEffect, useRef, useState } from '../view.js'
import { moment, t } from '../words.js'

const MOST_EVIDENCE = 8
/** @returns {Record<string, string>} What each kind of change is called. */
export const changes = () => ({
  add: t('Added'),
  merge: t('Merged'),
  edit: t('Edited'),
  replaced: t('Replaced'),
  undo: t('Undone'),
})

/** @param {{uri: string, query: Record<string, string>}} props */
export function Memory({ uri, query }) {
  const [found, action, [draft, setDraft]] = [useCall('memory/history', { uri }), useAction(), useDraft(uri)]
  const leave = () => (setDraft(null), (location.hash = href('memories', '', query)))
  const save = async () => {
    const { overtaken } = await call('memory/edit', { uri, ...draft })
    setDraft(null)
    tell(overtaken ? t('Saved. It had changed meanwhile: that change is the version before yours.') : t('Saved.'))
  }
  const editor =
    draft &&
    html`<${Card}>
      <${Editor}
        text=${draft.text}
        busy=${action.busy}
        onInput=${(text) => setDraft({ ...draft, text })}
        save=${() => action.run(save)}
        cancel=${() => setDraft(null)}
      />
    <//>`
  const whole = (memory) =>
    html` ${
        !draft &&
        html`<${Card}>
          <div class="said statement">${memory.text}</div>
          <${Facts}
            of=${[
              memory.outdated && html`<${Badge} tone="warn">${t('outdated')}<//>`,
              memory.replaced_by && html`<a href=${href('memories', memory.replaced_by)}>${t('What replaced it')}</a>`,
              ...memory.replaces.map((old) => html`<a href=${href('memories', old)}>${t('What it replaced')}</a>`),
              !memory.outdated &&
                (memory.pinned || memory.standing
                  ? t('Given when a conversation starts')
                  : t('Given when it is relevant')),
            ]}
          />
          <div class="row">
            <button onClick=${() => setDraft({ text: memory.text, seen: memory.text })}>${t('Edit')}</button>
            ${!memory.outdated && html`<button onClick=${() => action.run(() => call('memory/pin', { uri, on: !memory.pinned }))}>${memory.pinned ? t('Unpin') : t('Pin')}</button>`}
            <${Undo} memory=${memory} leave=${leave} />
            <span class="grow" /><${Forget} what=${{ uri }} then=${leave} />
          </div>
        <//>`
      }
      <${Evidence} versions=${memory.versions} />
      <${Card} title=${t('Versions')}>
        <ol class="versions">
          ${memory.versions.map(Version).reverse()}
        </ol>
        <p class="muted small address">${memory.uri}</p>
      <//>`
  return html`${editor}<${Failure} error=${action.error} /><${Loaded} of=${found}>${whole}<//>`
}

/** @param {{text: string, busy: boolean, onInput: (text: string) => void, save: () => void, cancel: () => void, children?: any}} props */
export function Editor({ text, busy, onInput, save, cancel, children }) {
  const box = useRef()
  useEffect(() => box.current?.focus(), [])
  const onKeyDown = (event) => event.key === 'Enter' && (event.ctrlKey || event.metaKey) && save()
  return html`<textarea
      ref=${box}
      rows="5"
      aria-label=${t('Text')}
      value=${text}
      onInput=${(event) => onInput(event.target.value)}
      onKeyDown=${onKeyDown}
    />
    <div class="row end">
      ${children}<button onClick=${cancel}>${t('Cancel')}</button>
      <button class="primary" disabled=${busy || !text.trim()} onClick=${save}>${t('Save')}</button>
    </div>`
}

/** Undoing the only change deletes the memory, so that is asked first. */
function Undo({ memory, leave }) {
  const [[asking, ask], action] = [useState(false), useAction()]
  const deletes = memory.versions.findLast((one) => !one.undone && one.action !== 'undo').action === 'add'
  const undo = () =>
    action.run(async () => {
      await call('memory/undo', { uri: memory.uri })
      tell(t('The last change was undone.'))
      if (deletes) leave()
    })
  return html`<button disabled=${action.busy} onClick=${deletes ? () => ask(true) : undo}>${t('Undo')}</button>
    ${!asking && html`<${Failure} error=${action.error} />`}
    ${
      asking &&
      html`<${Dialog} title=${t('Undo')} close=${() => ask(false)}>
        <p>${t('The last change added this memory, so undoing it removes the memory.')}</p>
        <${Failure} error=${action.error} />
        <div class="row end">
          <button onClick=${() => ask(false)}>${t('Cancel')}</button
          ><button class="danger primary" onClick=${undo}>${t('Remove')}</button>
        </div>
      <//>`
    }`
}

function Evidence({ versions }) {
  const [all, showAll] = useState(false)
  const cited = [...new Map(versions.flatMap((one) => one.evidence).map((one) => [one.uri, one])).values()].reverse()
  return html`<${Card} title=${t('Evidence')}>
    ${cited.slice(0, all ? undefined : MOST_EVIDENCE).map((one) => html`<${Quote} key=${one.uri} ...${one} />`)}
    ${!all && cited.length > MOST_EVIDENCE && html`<button onClick=${() => showAll(true)}>${t('Show all')}</button>`}
    ${!cited.length && html`<p class="muted">${t('It was saved on request, and cites no conversation.')}</p>`}
  <//>`
}

function Quote({ uri, quote }) {
  return html`<${Loaded} of=${useCall('open', { uri })}
    >${(found) => html`<${Context} found=${found} quote=${quote} />`}<//
  >`
}

const Version = (one) =>
  html`<li class=${one.undone ? 'undone' : ''}>
    <${Facts}
      of=${[html`<b>${changes()[one.action]}</b>`, one.by === 'user' ? t('by you') : t('by a model'), moment(one.written), one.undone && html`<${Badge}>${t('undone')}<//>`]}
    />
    <div class="said">
      ${one.difference.map(([change, text]) => (change === 'same' || one.action === 'add' ? text : change === 'added' ? html`<ins>${text}</ins>` : html`<del>${text}</del>`))}
    </div>
  </li>`
