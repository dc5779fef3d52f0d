// The small pieces that pages are made of.

import { update } from '../state.js'
import { html, useLayoutEffect, useRef } from '../view.js'
import { t } from '../words.js'
import { Icon } from './icons.js'

/** @param {{title: string, about?: string, children?: any}} props the children stand beside the title */
export const Heading = ({ title, about, children }) =>
  html`<div class="heading">
    <div>
      <h1>${title}</h1>
      ${about && html`<p class="muted">${about}</p>`}
    </div>
    <div class="row">${children}</div>
  </div>`

/** @param {{title?: string, aside?: any, children: any}} props */
export const Card = ({ title, aside, children }) =>
  html`<section class="card" aria-label=${title}>
    ${
      title &&
      html`<div class="heading">
        <h2>${title}</h2>
        ${aside}
      </div>`
    }
    ${children}
  </section>`

/** @param {{tone?: 'good' | 'warn' | 'bad', children: any}} props */
export const Badge = ({ tone = '', children }) => html`<span class="badge ${tone}">${children}</span>`

/** @param {{of: any[]}} props facts in a line; those that are missing are left out */
export const Facts = ({ of }) =>
  html`<div class="facts">${of.filter(Boolean).map((one) => html`<span>${one}</span>`)}</div>`

export const Empty = ({ children }) => html`<p class="empty">${children}</p>`

/** @param {{error?: Error, retry?: () => void}} props */
export const Failure = ({ error, retry }) =>
  error &&
  html`<div class="failure" role="alert">
    <span>${error.message}</span>${retry && html`<button onClick=${retry}>${t('Try again')}</button>`}
  </div>`

/** @param {{of: ReturnType<import('../api.js').useCall>, children: (data: any) => any}} props */
export function Loaded({ of, children }) {
  if (of.error) return of.error.trouble ? null : html`<${Failure} error=${of.error} retry=${of.retry} />`
  return of.data === undefined
    ? html`<p class="empty loading" aria-busy="true">${t('Loading…')}</p>`
    : children(of.data)
}

/** @param {{value: string, label: string, onInput: (text: string) => void, large?: boolean}} props */
export const SearchBox = ({ value, label, onInput, large }) =>
  html`<label class="search ${large ? 'large' : ''}">
    <${Icon} name="search" />
    <input
      type="search"
      role="searchbox"
      aria-label=${label}
      placeholder=${label}
      value=${value}
      onInput=${(event) => onInput(event.target.value)}
    />
  </label>`

/** @param {{label: string, value: string, options: Record<string, string>, onChange: (value: string) => void}} props */
export const Choice = ({ label, value, options, onChange, ...rest }) =>
  html`<select aria-label=${label} value=${value} onChange=${(event) => onChange(event.target.value)} ...${rest}>
    ${Object.entries(options).map(([name, text]) => html`<option value=${name}>${text}</option>`)}
  </select>`

/** @param {{label: string, on: boolean, onChange: (on: boolean) => void}} props */
export const Switch = ({ label, on, onChange, ...rest }) =>
  html`<button
    type="button"
    class="switch"
    role="switch"
    aria-label=${label}
    aria-checked=${on}
    onClick=${() => onChange(!on)}
    ...${rest}
  />`

/** @param {{label: string, current: string, tabs: Record<string, string>, link: (name: string) => string}} props */
export const Tabs = ({ label, current, tabs, link }) =>
  html`<nav class="tabs" aria-label=${label}>
    ${Object.entries(tabs).map(([name, text]) => html`<a href=${link(name)} aria-current=${name === current ? 'true' : undefined}>${text}</a>`)}
  </nav>`

/** @param {{offset: number, size: number, total: number, go: (offset: number) => void}} props */
export function Pager({ offset, size, total, go }) {
  if (total <= size && !offset) return null
  const last = Math.max(Math.ceil(total / size) - 1, 0) * size
  const step = (label, sign, to) =>
    html`<button class="quiet" aria-label=${label} title=${label} disabled=${to === offset} onClick=${() => go(to)}>
      ${sign}
    </button>`
  return html`<div class="pager">
    ${step(t('First page'), '«', 0)} ${step(t('Previous page'), '‹', Math.max(offset - size, 0))}
    <span>${t('{from}–{to} of {total}', { from: offset + 1, to: Math.min(offset + size, total), total })}</span>
    ${step(t('Next page'), '›', Math.min(offset + size, last))} ${step(t('Last page'), '»', last)}
  </div>`
}

/** @param {{title: string, close: () => void, children: any}} props */
export function Dialog({ title, close, children }) {
  const dialog = useRef()
  useLayoutEffect(() => dialog.current.showModal(), [])
  const shut = () => dialog.current.close() // Natively, so that the focus goes back to where it was.
  return html`<dialog
    ref=${dialog}
    aria-label=${title}
    onClose=${close}
    onMouseDown=${(event) => event.target === dialog.current && shut()}
  >
    <div class="stack">
      <div class="heading">
        <h2>${title}</h2>
        <button class="quiet" aria-label=${t('Close')} onClick=${shut}><${Icon} name="close" /></button>
      </div>
      ${children}
    </div>
  </dialog>`
}

/** @param {{of: {html?: string, text?: string}, code?: boolean}} props HTML comes only from the server's `markup.html` */
export const Prose = ({ of, code }) =>
  of.html
    ? html`<div class="prose" dangerouslySetInnerHTML=${{ __html: of.html }} />`
    : html`<div class=${code ? 'code' : 'said'}>${of.text}</div>`

/** @param {{uri: string, children?: any}} props opens what an address names */
export const Address = ({ uri, children }) =>
  html`<button class=${children ? 'link' : 'link address'} onClick=${() => update({ peek: uri })}>
    ${children ?? uri}
  </button>`

/** @param {{label: string, value: number, max: number}} props */
export const Meter = ({ label, value, max }) => html`<progress aria-label=${label} value=${value} max=${max || 1} />`
